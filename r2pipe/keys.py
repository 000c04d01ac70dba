"""Queries and the scoring table know the group columns by position. sql/keys.sql joins and groups by them."""


def key_aliases(count: int) -> list[str]:
    return [f"g{position}" for position in range(count)]
