"""Writes a piece of a query in an engine's own SQL, from its dialect's table of spellings."""

from typing import TYPE_CHECKING

from sqlglot import exp

from r2pipe.engines.translation.supported import is_date

if TYPE_CHECKING:
    from r2pipe.engines.dialects import Dialect

# The type of each of these follows from the types of these arguments.
_TYPED_BY: dict[type[exp.Expr], tuple[str, ...]] = {
    **dict.fromkeys((exp.Paren, exp.Neg, exp.Abs, exp.Round, exp.Nullif), ("this",)),
    **dict.fromkeys((exp.Add, exp.Sub, exp.Mul, exp.Mod, exp.IntDiv), ("this", "expression")),
    **dict.fromkeys((exp.Coalesce, exp.Greatest, exp.Least), ("this", "expressions")),
    exp.Case: ("ifs", "default"),
    exp.If: ("true", "false"),
}
_DOUBLES = (exp.Div, exp.Floor, exp.Ceil, exp.Pow, exp.Ln, exp.Log, exp.Sqrt, exp.Exp, exp.Sin, exp.Cos)


class Speller:
    def __init__(self, dialect: "Dialect") -> None:
        self.dialect = dialect
        double = exp.DataType.build("double").sql(dialect.name)
        self._constants = {
            "double": double,
            "text": exp.DataType.build("text").sql(dialect.name),
            "inf": f"CAST('Infinity' AS {double})",
            "nan": f"CAST('NaN' AS {double})",
        }

    def __call__(self, name: str, *arguments: exp.Expr | str) -> exp.Expr:
        texts = [self._sql(each) for each in arguments]
        return exp.Var(
            this=self.dialect.spellings[name].format(*texts, all=", ".join(texts), **self._constants)
        )

    def _sql(self, node: exp.Expr | str) -> str:
        if isinstance(node, str):
            return node
        sql = node.sql(self.dialect.name, comments=False)
        return f"({sql})" if isinstance(node, exp.Binary | exp.Predicate | exp.Neg | exp.Not) else sql

    def double(self, node: exp.Expr) -> exp.Expr:
        return exp.cast(node, "double")

    def type_is(self, kind: str, *nodes: exp.Expr) -> exp.Expr:
        """A test, for the engine to make, of the type that DuckDB would give these values together.

        A stored term must serve new rows of any numeric type, so the types are not known here.
        """
        return self(f"is_{kind}", *dict.fromkeys(value for node in nodes for value in self.typed_by(node)))

    def typed_by(self, node: exp.Expr) -> list[str]:
        """The values that decide a node's type in DuckDB. Its translation may well have a wider one."""
        if "typed_by" in node.meta:
            return list(node.meta["typed_by"])
        if isinstance(node, _DOUBLES) or (node.is_number and "e" in node.name.lower()):
            return [self._constants["nan"]]
        if isinstance(node, exp.Add | exp.Sub) and is_date(node):
            return [self._sql(node)]
        parts = [node.args.get(key) for key in _TYPED_BY.get(type(node), ())]
        children = [child for part in parts if part for child in (part if isinstance(part, list) else [part])]
        return [value for child in children for value in self.typed_by(child)] or [self._sql(node)]
