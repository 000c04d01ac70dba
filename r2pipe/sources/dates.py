"""Dates that a frame or a Parquet file holds as text or numbers. They are read as those of a text file are."""

from collections.abc import Mapping
from dataclasses import replace

from r2pipe.columns import TEMPORAL, Use, fold, kind_of
from r2pipe.errors import UsageError
from r2pipe.reading import Reading
from r2pipe.sources.cells import TextColumn, render_cells
from r2pipe.sources.formats import FormatChooser
from r2pipe.sources.rows import Rows
from r2pipe.templates import quote_name

# What becomes of text that looks like dates, by its use. Read as a key is, 2026-01 stays text.
_TEXT_USES = {
    "date": "date",
    "time": "date",
    "quantity": "date",
    "value": "key",
    "spare": "possible_date",
}
# A number outside this range is no YYYYMM or YYYYMMDD.
_COMPACT = (180001, 20991231)
_FIRST_ROWS = 20


def with_dates(rows: Rows, uses: Mapping[str, Use], reading: Reading) -> Rows:
    """The rows, with each of these columns as dates if `types` says so, or if its text spells dates."""
    if option := "missing" if reading.missing else "lines" if reading.lines else None:
        raise UsageError(f"{option} is for text files and workbooks. For {rows.label}, use where.")
    declared = {fold(name): use for name, use in reading.types.items()}
    kinds = {name: kind_of(sql_type) for name, sql_type in rows.types.items() if name in uses}
    told = {
        name: use
        for name, kind in kinds.items()
        if kind not in TEMPORAL and ((use := declared.get(fold(name), "")) == "date" or "%" in use)
    }
    free = {name: kind for name, kind in kinds.items() if fold(name) not in declared}
    texts = {
        name: _TEXT_USES[uses[name]] for name in free if free[name] == "text" and uses[name] in _TEXT_USES
    }
    numbers = [name for name in free if free[name] in ("integer", "number") and uses[name] == "quantity"]
    wanted = told | texts | dict.fromkeys(_near_compact_dates(rows, numbers), "quantity")
    if not wanted:
        return rows

    engine, columns = rows.engine, [TextColumn(i, *each) for i, each in enumerate(wanted.items())]

    def chooser() -> FormatChooser:
        cells = ", ".join(f"CAST({quote_name(each.name)} AS VARCHAR) AS v{each.position}" for each in columns)
        return FormatChooser(engine, [f"(SELECT {cells} FROM {rows.relation})"], True, reading, rows.label)

    likely = chooser().date_like([column for column in columns if column.name in texts])
    columns = [column for column in columns if column.name not in texts or column in likely]
    chooser().choose(columns)
    if not (columns := [each for each in columns if each.use != "quantity" and each.format != "text"]):
        return rows
    relation = render_cells(
        "dated", reading, relation=rows.relation, columns=columns, timed=chooser().with_times(columns)
    )
    dtypes = {
        name: dtype for name, dtype in rows.dtypes.items() if all(each.name != name for each in columns)
    }
    return replace(rows, relation=relation, types=engine.describe(f"SELECT * FROM {relation}"), dtypes=dtypes)


def _near_compact_dates(rows: Rows, names: list[str]) -> list[str]:
    """The columns whose first numbers are whole and of that size, so that few are ever read as text."""
    if not names:
        return []
    first = rows.engine.query(
        f"SELECT {', '.join(map(quote_name, names))} FROM {rows.relation} LIMIT {_FIRST_ROWS}"
    )
    return [
        name
        for name, column in zip(names, first, strict=True)
        if column.count()
        and all(_COMPACT[0] <= value <= _COMPACT[1] and value % 1 == 0 for value in column.drop_nulls())
    ]
