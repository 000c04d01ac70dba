"""lag() and diff() in an expression, rewritten to read the columns of earlier rows.

sql/terms/lags.sql gives each row those columns.
"""

from typing import Literal

from sqlglot import exp

from r2pipe.errors import UsageError

# The key under which a column of an expanded expression notes how many periods back it is read.
BACK = "periods_back"
# Each diff doubles the expression inside it.
MOST_NESTED = 4
MOST_PERIODS = 100_000

Call = tuple[Literal["lag", "diff"], exp.Expr, int]


def is_call(node: exp.Expr) -> bool:
    named = isinstance(node, exp.Lag) or (isinstance(node, exp.Anonymous) and node.name.lower() == "diff")
    return named and not isinstance(node.parent, exp.Window)


def parts(call: exp.Expr) -> Call:
    """Which function this is, of what, and over how many periods."""
    kind: Literal["lag", "diff"] = "lag" if isinstance(call, exp.Lag) else "diff"
    match [*call.iter_expressions()]:
        case [inner] if inner.find(exp.Column):
            return kind, inner, 1
        case [inner, n] if inner.find(exp.Column) and n.is_int and 1 <= n.to_py() <= MOST_PERIODS:
            return kind, inner, n.to_py()
    raise UsageError(
        f"{kind} takes a column or expression, and then a whole number of periods from 1 to "
        f"{MOST_PERIODS:,}, as in {kind}(price, 2)."
    )


def expand(tree: exp.Expr, back: int = 0, nested: int = 0) -> exp.Expr:
    """The expression as it was `back` periods ago, with no lag or diff left in it."""
    if nested > MOST_NESTED:
        raise UsageError(f"lag and diff can be nested at most {MOST_NESTED} deep.")

    def rewrite(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Column):
            node.meta[BACK] = back
        if not is_call(node):
            return node
        kind, inner, periods = parts(node)
        earlier = _operand(expand(inner, back + periods, nested + 1))
        now = _operand(expand(inner, back, nested + 1))
        value = earlier if kind == "lag" else exp.Sub(this=now, expression=earlier)
        # Without this, coalesce(price, 0) would make up a value for a row that does not exist.
        read = {column.meta[BACK] for column in earlier.find_all(exp.Column)}
        if isinstance(value, exp.Column) or back + periods not in read:
            return _operand(value)
        return exp.Case(ifs=[exp.If(this=exp.var(f"has_lag{back + periods}"), true=value)])

    return tree.transform(rewrite)


def _operand(node: exp.Expr) -> exp.Expr:
    return node if isinstance(node, exp.Column | exp.Paren) else exp.Paren(this=node)
