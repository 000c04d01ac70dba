"""Turns files of text into one table with typed columns."""

import glob
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from r2pipe.columns import NUMERIC, fold, kind_of
from r2pipe.engines.base import Engine
from r2pipe.errors import DataError, EngineError, UsageError
from r2pipe.reading import Reading
from r2pipe.sources.cells import TextColumn, alike, render_cells
from r2pipe.sources.formats import FormatChooser, UnsettledError
from r2pipe.sources.text import UNREAD, TextTable
from r2pipe.sources.totals import Totals
from r2pipe.templates import quote_name, render

log = logging.getLogger("r2pipe")

SAMPLE_ROWS = 20_000
# Totals are judged on the job's columns, and on this many of the others.
OTHER_COLUMNS = 30
_UNUSED = "unused"
_NOT_COMPUTED = (_UNUSED, "spare", "unmentioned")
_LABELS = ("key", "category", "text_category", "text", "verbatim")


@dataclass(frozen=True)
class TextFiles:
    engine: Engine
    files: Sequence[TextTable]
    reading: Reading
    label: str

    def typed(self, *, dates: bool, tolerant: bool) -> str:
        """A temporary table of the needed columns and, if `dates`, of any others that hold dates."""
        try:
            return self._typed(self._columns(tolerant=tolerant), dates=dates)
        except EngineError as error:
            raise self._malformed(error) from error

    def _typed(self, columns: list[TextColumn], *, dates: bool) -> str:
        engine = self.engine
        used = [column for column in columns if column.use not in _NOT_COMPUTED]
        judged = [*used, *[column for column in columns if column.use in _NOT_COMPUTED][:OTHER_COLUMNS]]
        sample = engine.materialize(f"SELECT * FROM {self._stacked(columns)} LIMIT {SAMPLE_ROWS}")
        is_whole = engine.value(f"SELECT count(*) FROM {sample}") < SAMPLE_ROWS
        totals = self._remove_totals(sample, judged)
        if dates:
            others = [column for column in columns if column.use in _NOT_COMPUTED]
            for column in self._chooser([sample], whole=False).date_like(others):
                column.use = "possible_date"
        columns = [column for column in columns if column.use != _UNUSED]
        tables = [sample]
        if not is_whole:
            if not totals:
                # The first rows nearly always tell the formats, and then the file is read only once.
                with suppress(DataError, EngineError, UnsettledError):
                    self._chooser(tables, whole=False).choose(columns)
                    table = self._converted(self._stacked(columns), columns)
                    if not self._may_hold_totals(table, used):
                        return table
                judged = [column for column in used if column.use not in _LABELS]
            read = [replace(column, format="text") for column in dict.fromkeys([*columns, *judged])]
            tables.append(engine.materialize(f"SELECT * FROM {self._stacked(read)}"))
            totals = self._remove_totals(tables[-1], judged)
        if totals:
            log.warning(
                "%s: left out %s the rows above, such as %r. If that is data, give keep_totals=True "
                "(--keep-totals).",
                self.label,
                f"{len(totals):,} rows that sum" if totals[1:] else "a row that sums",
                totals[-1],
            )
        self._chooser(tables, whole=True).choose(columns)
        return self._converted(tables[-1], columns)

    def _chooser(self, tables: Sequence[str], *, whole: bool) -> FormatChooser:
        return FormatChooser(self.engine, tables, whole, self.reading, self.label, self.files)

    def _columns(self, *, tolerant: bool) -> list[TextColumn]:
        declared = {fold(name): use for name, use in self.reading.types.items()}
        columns: dict[str, TextColumn] = {}
        for _, (file, *_) in groupby(self.files, key=lambda file: file.header):
            for (key, name), written in zip(_names(file).items(), file.header, strict=True):
                use = declared.get(key, file.uses[written]) if written in file.uses else _UNUSED
                columns.setdefault(key, TextColumn(len(columns), name, use, tolerant))
        if unknown := declared.keys() - columns.keys():
            raise UsageError(f'types names "{unknown.pop()}", which is not a column of {self.label}.')
        return list(columns.values())

    def _stacked(self, columns: Sequence[TextColumn]) -> str:
        """Every file's rows, with the file's number. The reader parses the columns known to be plain."""
        selects, done = [], 0
        for _, run in groupby(self.files, key=lambda file: (file.template, file.options, file.header)):
            files = list(run)
            known = {key: position for position, key in enumerate(_names(files[0]))}
            at = {column: known.get(fold(column.name)) for column in columns}
            cells = (
                f"{'NULL::VARCHAR' if at[each] is None else f't{at[each]}'} AS v{each.position}"
                for each in at
            )
            relation = render(
                files[0].template,
                paths=[glob.escape(file.path) for file in files],
                doubles={at[column] for column in columns if column.format == "plain"},
                **files[0].options,
            )
            selects.append(f"SELECT file_index + {done} AS file, {', '.join(cells)} FROM {relation}")
            done += len(files)
        return f"({' UNION ALL '.join(selects)})"

    def _converted(self, text: str, columns: Sequence[TextColumn]) -> str:
        engine = self.engine
        kinds = alike(columns, "format", "currency", "markers", "keeps_spaces", "is_category", "has_misfits")
        places = {column: (i, j) for i, kind in enumerate(kinds) for j, column in enumerate(kind, start=1)}
        context = {"columns": columns, "kinds": kinds, "places": places, "text": text, "unread": UNREAD}
        table = engine.materialize(render_cells("convert", self.reading, **context))
        for name in (quote_name(column.name) for column in columns if column.may_have_time):
            if engine.query(f"SELECT 1 FROM {table} WHERE {name} <> CAST({name} AS DATE) LIMIT 1").is_empty():
                engine.execute(f"ALTER TABLE {table} ALTER {name} TYPE DATE")
        return table

    def _remove_totals(self, text: str, columns: Sequence[TextColumn]) -> list[str]:
        """Delete the rows that sum those above them in their file. Returns their cells."""
        if self.reading.keep_totals or not columns:
            return []
        columns = sorted(columns, key=lambda column: column.position)
        rows = self.engine.query(render_cells("numbers", self.reading, columns=columns, text=text))
        marks = ["comma", "point"] if self.reading.decimal == "," else ["point", "comma"]
        readings = (rows[mark].list.to_array(len(columns)).to_numpy() for mark in marks)
        numbers = min(readings, key=lambda reading: np.isnan(reading).sum())
        filled, labelled = rows["filled"].to_numpy(), rows["labelled"].to_numpy()
        gapped = np.r_[False, filled[1:] < filled[:-1]]
        edges = [0, *(np.flatnonzero(np.diff(rows["file"].to_numpy())) + 1), rows.height]
        found = [
            int(part.start + row)
            for part in map(slice, edges, edges[1:])
            for row in Totals(numbers[part], labelled[part], gapped[part]).rows()
        ]
        if not found:
            return []
        chosen = f"FROM {text} WHERE rowid IN (SELECT id FROM {self.engine.upload(rows[found].select('id'))})"
        cells = self.engine.query(
            f"SELECT {', '.join(f'v{each.position}' for each in columns)} {chosen} ORDER BY rowid"
        )
        self.engine.execute(f"DELETE {chosen}")
        return [", ".join(filter(None, row)) for row in cells.iter_rows()]

    def _may_hold_totals(self, table: str, used: Sequence[TextColumn]) -> bool:
        """The first rows have none, so a later total sums at least that many, and dwarfs the average row."""
        types = self.engine.describe(f"SELECT * FROM {table}")
        sizes = [
            f"abs(CAST({quote_name(each.name)} AS DOUBLE))"
            for each in used
            if kind_of(types[each.name]) in NUMERIC
        ]
        tests = ", ".join(f"max({size}) > {SAMPLE_ROWS / 4} * avg({size})" for size in sizes)
        return bool(tests) and any(self.engine.query(f"SELECT {tests} FROM {table}").row(0))

    def _malformed(self, error: EngineError) -> DataError:
        detail = str(error.__cause__)
        file = next((file for file in self.files if f"file = {file.path}\n" in detail), self.files[0])
        width = len(file.header)
        if "Expected Number of Columns" in detail and (
            found := file.find(lambda cells: len(cells) < width or any(cells[width:]))
        ):
            row, ending = found
            written = file.options["separator"].join(row.cells)
            return DataError(
                f"{file.label}, row {row.number} has {'more' if row.cells[width:] else 'fewer'} cells than the "
                f"header's {width}: {written[:120]!r}.{ending} A row needs one cell for each column, with "
                "quotes around any that holds the separator."
            )
        if (line := re.search(r"Original Line: (.*)", detail)) and "quote" in detail:
            return DataError(
                f"A row of {file.label} has a quote that is not closed or doubled: {line[1][:120]!r}."
            )
        return DataError(f"Cannot read {self.label}: {error}")


def _names(file: TextTable) -> dict[str, str]:
    """Each column's folded name and its name. The second column of one name gets its number too."""
    names: dict[str, str] = {}
    for number, name in enumerate(file.header, start=1):
        unique = name
        while fold(unique) in names:
            unique += f"_{number}"
        names[fold(unique)] = unique
    return names
