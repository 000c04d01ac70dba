"""Commands that score new rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import r2pipe
from r2pipe.cli import options
from r2pipe.cli.file_options import with_file_options
from r2pipe.cli.options import Format, option, stored
from r2pipe.cli.terminal import progress_bar, tell
from r2pipe.errors import UsageError

if TYPE_CHECKING:
    import polars as pl


def _command(name_of_command: str, summary: str, *, measure: bool) -> Callable[..., None]:
    """`predict` and `residuals` take the same options, and differ in whether they `measure` the outcome."""

    def command(
        name: options.Name,
        rows: options.Source,
        database: options.Database = None,
        on_extrapolation: Annotated[
            Literal["null", "flag", "error"],
            option("For a refused row: no prediction (the default), a flagged one, or failure."),
        ] = "null",
        output: Annotated[Path | None, option("Write to this .csv, .parquet or .json file.")] = None,
        into: Annotated[str | None, option("Score a table inside the database, into this table.")] = None,
        sql: Annotated[bool, option("Print the guarded query on the table ROWS instead.", "--sql")] = False,
        dialect: Annotated[
            str | None, option("Of --sql. Default: the database's.", metavar="duckdb|postgres|spark")
        ] = None,
        run_id: options.RunId = None,
        format: options.Output = Format.table,
        **reading: Any,
    ) -> None:
        from r2pipe.cli.output import save, stream
        from r2pipe.engines import dialect_of

        database, name = stored(database, name)
        model, mode = r2pipe.load(database, name, run_id), on_extrapolation
        if sql:
            target, stored_as = dialect or dialect_of(database).name, None if run_id else name
            print(model.predict_sql(rows, target, mode, name=stored_as, residuals=measure))
            return
        if output and output.resolve() == Path(rows[:4000]).resolve():
            raise UsageError("--output is the input file. Write to another, so that nothing is lost.")
        statuses: Counter[str] = Counter()

        def counted(batches: Iterable["pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
            for batch in batches:
                statuses.update(dict(batch["pred_status"].value_counts().iter_rows()))
                yield batch

        batches = model.predict_batches(
            rows, mode, residuals=measure, connection=options.connection_for(rows, database), **reading
        )
        if into:
            with progress_bar():
                statuses.update(model.predict_into(database, rows, into, mode, residuals=measure))
        elif output:
            with progress_bar():
                save(counted(batches), output)
        else:
            stream(
                (
                    batch.drop("pred_run_id") if format == Format.table else batch
                    for batch in counted(batches)
                ),
                format,
            )
        tell(
            f"Scored {statuses.total():,} rows"
            + "".join(f", {n:,} {status}" for status, n in statuses.most_common())
            + "."
        )

    command.__name__, command.__doc__ = name_of_command, summary
    return with_file_options(command)


predict = _command(
    "predict", "Score new rows, refusing those outside the data that was fitted.", measure=False
)
residuals = _command(
    "residuals", "Score rows that have the outcome, and say how far off each is.", measure=True
)
