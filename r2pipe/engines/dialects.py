"""Translates DuckDB SQL for PostgreSQL and Spark: sqlglot, plus what it gets wrong or cannot know."""

from collections.abc import Callable
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from r2pipe.errors import UsageError

DIALECTS = ("duckdb", "postgres", "spark")

# In each dialect's own SQL. {0} and so on are the arguments, already translated.
_SPARK_EPOCH = "TIMESTAMP_NTZ '1970-01-01 00:00:00'"
_NATIVE = {
    "isfinite": {
        "postgres": "(abs({0}) < CAST('Infinity' AS DOUBLE PRECISION))",
        "spark": "(abs({0}) < CAST('Infinity' AS DOUBLE))",
    },
    "hash": {
        "postgres": "(hashtextextended(CAST(ROW({all}) AS TEXT), 0) & 9223372036854775807)",
        "spark": "(xxhash64({all}) & 9223372036854775807)",
    },
    # PostgreSQL has no function that raises, but a failed cast shows its text. concat defers it to run time.
    "error": {"postgres": "CAST(concat({0}) AS BOOLEAN)", "spark": "raise_error({0})"},
    "typeof": {"postgres": "CAST(pg_typeof({0}) AS TEXT)", "spark": "typeof({0})"},
    "whole_row": {"postgres": "{0}", "spark": "struct({0}.*)"},
    "fields": {"postgres": "({0}).*", "spark": "{0}.*"},
    "entry": {"postgres": "{0}[{1}]", "spark": "try_element_at({0}, {1})"},
    "approx_count": {"postgres": "count(DISTINCT {0})", "spark": "approx_count_distinct({0})"},
    "significant": {
        "postgres": "CAST(CASE WHEN abs({0}) < 1e308 THEN CAST(to_char({0}, '9.' || repeat('9', {1} - 1) || 'EEEE') "
        "AS DOUBLE PRECISION) ELSE {0} END AS TEXT)",
        "spark": r"regexp_replace(format_string('%.{1}g', {0}), '(?:\\.0+|(\\.\\d*?[1-9])0+)(e|$)', '$1$2')",
    },
    # These three give the same answer in every session time zone.
    "utc": {
        "postgres": "(to_timestamp(EXTRACT(EPOCH FROM {0})) AT TIME ZONE 'UTC')",
        "spark": f"CASE WHEN typeof({{0}}) = 'timestamp' THEN {_SPARK_EPOCH} + unix_micros(CAST({{0}} AS TIMESTAMP)) "
        "* INTERVAL '0.000001' SECOND ELSE CAST({0} AS TIMESTAMP_NTZ) END",
    },
    "epoch": {
        "postgres": "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
        "spark": f"CAST(CAST({{0}} - {_SPARK_EPOCH} AS DECIMAL(20, 6)) AS DOUBLE)",
    },
    "from_millis": {
        "postgres": "(to_timestamp({0} / 1000.0) AT TIME ZONE 'UTC')",
        "spark": f"({_SPARK_EPOCH} + {{0}} * INTERVAL '0.001' SECOND)",
    },
    "days_between": {"postgres": "({0} - {1})", "spark": "datediff({0}, {1})"},
    "round": {"postgres": "round(CAST({0} AS NUMERIC), {1})", "spark": "round({0}, {1})"},
    "nearest": {"postgres": "{0}", "spark": "rint({0})"},
    "mod": {"postgres": "mod(CAST({0} AS NUMERIC), CAST({1} AS NUMERIC))", "spark": "(({0}) % ({1}))"},
    "quotient": {"postgres": "(({0}) / ({1}))", "spark": "(({0}) div ({1}))"},
    "dow": {"postgres": "CAST(EXTRACT(DOW FROM {0}) AS INT)", "spark": "(dayofweek({0}) - 1)"},
    "isodow": {"postgres": "CAST(EXTRACT(ISODOW FROM {0}) AS INT)", "spark": "(weekday({0}) + 1)"},
    "part": {"postgres": "CAST(EXTRACT({1} FROM {0}) AS INT)", "spark": "EXTRACT({1} FROM {0})"},
    # What follows runs inside try(), and gives NULL where the engine would raise and fail every group.
    "positive": dict.fromkeys(DIALECTS, "CASE WHEN {0} > 0 THEN {0} END"),
    "not_negative": dict.fromkeys(DIALECTS, "CASE WHEN {0} >= 0 THEN {0} END"),
    "moderate": {
        "postgres": "CASE WHEN abs({0}) > 1e150 THEN NULL WHEN abs({0}) < 1e-150 THEN 0 ELSE {0} END",
        "spark": "({0})",
    },
    "exp": {"postgres": "CASE WHEN {0} < -700 THEN 0 WHEN {0} < 709 THEN exp({0}) END", "spark": "exp({0})"},
    "pow": {
        "postgres": "CASE WHEN {0} = 0 THEN CASE WHEN {1} >= 0 THEN power({0}, {1}) END "
        "WHEN {0} < 0 AND {1} <> floor({1}) THEN NULL WHEN ({1}) * ln(abs({0})) < -700 THEN 0 "
        "WHEN ({1}) * ln(abs({0})) < 709 THEN power({0}, {1}) END",
        "spark": "power({0}, {1})",
    },
    "to_double": {
        "postgres": r"CASE WHEN CAST({0} AS TEXT) ~ '^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?[0-2]?\d?\d)?\s*$' "
        "THEN CAST({0} AS DOUBLE PRECISION) END",
        "spark": "try_cast({0} AS DOUBLE)",
    },
}

_DATE_PARTS: dict[type[exp.Expr], str] = {
    exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Week: "week", exp.WeekOfYear: "week",
    exp.Day: "day", exp.DayOfMonth: "day", exp.DayOfYear: "doy", exp.Hour: "hour", exp.Minute: "minute",
    exp.DayOfWeek: "dow", exp.DayOfWeekIso: "isodow",
}  # fmt: skip

# The functions that a term may use away from DuckDB. sqlglot would translate many more, some wrongly.
_TESTED = (
    exp.Abs, exp.And, exp.Case, exp.Cast, exp.Ceil, exp.Coalesce, exp.Cos, exp.Exp, exp.Extract, exp.Floor,
    exp.Greatest, exp.If, exp.Least, exp.Length, exp.Ln, exp.Log, exp.Lower, exp.Nullif, exp.Or, exp.Pi,
    exp.Pow, exp.Round, exp.Sign, exp.Sin, exp.Sqrt, exp.TimeToUnix, exp.Try, exp.TryCast, exp.UnixToTime,
    exp.Upper, *_DATE_PARTS,
)  # fmt: skip
_TESTED_NAMES = ("epoch_us", "printf", "isfinite")

Native = Callable[..., exp.Expr]


def table_name(text: str, dialect: str) -> exp.Table:
    """A table's name as a user types it, with letter case folded as that database folds it."""
    try:
        table = exp.to_table(text, dialect=dialect)
    except SqlglotError:
        table = exp.table_(text, quoted=True)
    return normalize_identifiers(table, dialect=dialect)


@lru_cache(maxsize=64)
def translate(sql: str, dialect: str) -> str:
    if dialect == "duckdb":
        return sql

    def native(name: str, *arguments: exp.Expr | str) -> exp.Expr:
        texts = [each if isinstance(each, str) else each.sql(dialect) for each in arguments]
        return exp.Var(this=_NATIVE[name][dialect].format(*texts, all=", ".join(texts)))

    tree = sqlglot.parse_one(sql, read="duckdb")
    # Children come before parents, and each node's context is noted before anything under it changes.
    nodes = [(node, _note(node, dialect)) for node in tree.dfs() if isinstance(node, _REWRITTEN)]
    for node, note in reversed(nodes):
        changed = _guarded(node, note, native) if note.guarded else None
        changed = changed or _corrected(node, note, native, dialect)
        if changed is not None:
            node.replace(changed)
    if dialect == "postgres":
        _fence(tree)
    return tree.sql(dialect, comments=False, pretty=len(sql) < 50_000)


_REWRITTEN = (exp.Func, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Sub, exp.Bracket, exp.Column)


class _Note:
    """What is known of a node while it is still DuckDB's."""

    def __init__(self, node: exp.Expr) -> None:
        self.guarded = not isinstance(node, exp.Column) and node.find_ancestor(exp.Try) is not None
        operands = (
            [node.this, node.expression] if self.guarded and isinstance(node, exp.Mul | exp.Div) else []
        )
        self.real = [_is_real(operand) for operand in operands]
        self.of_dates = isinstance(node, exp.Sub) and all(
            isinstance(side, exp.Cast) and side.to.is_type("date") for side in (node.this, node.expression)
        )
        self.of_condition = isinstance(node, exp.Cast) and isinstance(
            node.this.unnest(), exp.Predicate | exp.Connector | exp.Not
        )


def _note(node: exp.Expr, dialect: str) -> _Note:
    note = _Note(node)
    tested = isinstance(node, _TESTED) or (
        isinstance(node, exp.Anonymous) and node.name.lower() in _TESTED_NAMES
    )
    if note.guarded and isinstance(node, exp.Func) and not tested:
        name = node.sql("duckdb").partition("(")[0].lower()
        raise UsageError(f"{name} is not supported in a term on {dialect}. Compute it as a column first.")
    return note


def _is_real(operand: exp.Expr) -> bool:
    """Whether this is a double that may be huge or tiny."""
    doubles = (
        cast for cast in operand.find_all(exp.Cast) if cast.to.is_type("double") and cast.find(exp.Column)
    )
    return any(doubles) and operand.find(exp.Interval) is None


def _guarded(node: exp.Expr, note: _Note, native: Native) -> exp.Expr | None:
    """Inside try(): the same value where DuckDB has one, and NULL elsewhere."""
    if isinstance(node, exp.Mul | exp.Div):
        for side, real in zip(("this", "expression"), note.real, strict=True):
            if real:
                node.set(side, native("moderate", node.args[side]))
    match node:
        case exp.Div() | exp.IntDiv() | exp.Mod():
            node.set("expression", exp.Nullif(this=node.expression, expression=exp.Literal.number(0)))
        case exp.Ln():
            node.set("this", native("positive", node.this))
        case exp.Log():
            side = "expression" if node.expression else "this"
            node.set(side, native("positive", node.args[side]))
        case exp.Sqrt():
            node.set("this", native("not_negative", node.this))
        case exp.Exp():
            return native("exp", exp.paren(node.this))
        case exp.Pow():
            return native("pow", exp.cast(node.this, "double"), exp.cast(node.expression, "double"))
        case exp.TryCast() if node.to.is_type("double"):
            return native("to_double", node.this)
    return None


def _corrected(node: exp.Expr, note: _Note, native: Native, dialect: str) -> exp.Expr | None:
    match node:
        case exp.Try():
            return exp.paren(node.this, copy=False)
        case exp.Anonymous() if node.name.lower() in ("isfinite", "hash", "error", "whole_row"):
            return native(node.name.lower(), *node.expressions)
        case exp.Anonymous() if node.name.lower() == "printf":
            return native("significant", node.expressions[1], node.expressions[0].name.strip("%.g"))
        case exp.Anonymous() if node.name.lower() == "epoch_us" and isinstance(node.parent, exp.UnixToTime):
            return native("utc", node.expressions[0])
        case exp.UnixToTime():
            return (
                native("from_millis", node.this) if node.args["scale"] == exp.UnixToTime.MILLIS else node.this
            )
        case exp.TimeToUnix():
            return native("epoch", native("utc", node.this) if dialect == "spark" else node.this)
        case exp.Typeof():
            return native("typeof", node.this)
        case exp.ApproxDistinct():
            return native("approx_count", node.this)
        case exp.Column() if node.is_star and node.table == "input_row":
            return native("fields", node.table)
        case exp.Bracket() if node.expressions[0].is_int:
            return native("entry", node.this, str(node.expressions[0].to_py() + 1))
        case exp.Sub() if note.of_dates:
            return native("days_between", node.this, node.expression)
        case exp.Log():
            base, value = (
                (node.this, node.expression) if node.expression else (exp.Literal.number(10), node.this)
            )
            logs = [exp.Ln(this=exp.cast(each, "double")) for each in (value, base)]
            return exp.paren(exp.Div(this=logs[0], expression=logs[1], typed=True))
        case exp.Round():
            return native("round", node.this, node.args.get("decimals") or "0")
        case exp.Mod():
            return native("mod", node.this, node.expression)
        case exp.IntDiv():
            return native("quotient", node.this, node.expression)
        case exp.Cast() if (
            node.to.is_type(*exp.DataType.INTEGER_TYPES) and dialect == "spark" and not note.of_condition
        ):
            if not isinstance(node.this, exp.Literal | exp.Null):  # Spark would cut off what DuckDB rounds.
                node.set("this", native("nearest", exp.cast(node.this, "double")))
        case exp.Extract():
            return _date_part(node.name.lower(), node.expression, native)
        case _ if type(node) in _DATE_PARTS:
            return _date_part(_DATE_PARTS[type(node)], node.this, native)
    return None


def _date_part(part: str, value: exp.Expr, native: Native) -> exp.Expr:
    if part not in _DATE_PARTS.values():
        raise UsageError(f"The date part {part} is supported on DuckDB only. Compute it as a column first.")
    return native(part, value) if part in _NATIVE else native("part", value, part.upper())


def _fence(tree: exp.Expr) -> None:
    """PostgreSQL inlines a step's columns at every use, and so repeats their work. OFFSET 0 stops that."""
    for step in tree.find_all(exp.CTE):
        query = step.this
        if step.alias in _FENCED and isinstance(query, exp.Select):
            query.set("offset", exp.Offset(expression=exp.Literal.number(0)))


_FENCED = (
    "terms",
    "deviations",
    "coordinates",
    "scaled",
    "reaches",
    "residuals",
    "left_out",
    "measured",
    "judged",
    "predicted",
    "errors",
)
