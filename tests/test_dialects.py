"""All that differs between engines is in their dialects."""

import re

import pytest
from helpers import ROOT

NAME = r"""['"](duckdb|postgres|spark)['"]"""
ASKS_WHICH_ENGINE = re.compile(
    rf"(==|!=|\bin\b|\bcase\b) *[(\[{{]?{NAME}|{NAME} *(==|!=|:)"
    r"|\b(DUCKDB|POSTGRES|SPARK)\b *(==|!=)|(\bis|\bis not|==|!=) +(DUCKDB|POSTGRES|SPARK)\b"
    r"|isinstance\([^)]*\b(DuckDB|Postgres|Spark)(Engine|Publisher)?\b"
)


@pytest.mark.parametrize(
    "line",
    [
        '{% if dialect.name == "duckdb" %}',
        "if engine.dialect.name in ('postgres', 'spark'):",
        "if engine.dialect is not SPARK:",
        "isinstance(engine, DuckDBEngine)",
    ],
)
def test_the_search_finds_such_a_question(line):
    assert ASKS_WHICH_ENGINE.search(line)


def test_only_the_engines_ask_which_engine_it_is():
    files = [*ROOT.glob("r2pipe/**/*.py"), *ROOT.glob("schemas/*.py"), *ROOT.glob("sql/**/*.sql")]
    asking = [
        f"{file.relative_to(ROOT)}: {line.strip()}"
        for file in files
        if not file.is_relative_to(ROOT / "r2pipe" / "engines")
        for line in file.read_text().splitlines()
        if ASKS_WHICH_ENGINE.search(line)
    ]
    assert asking == []
