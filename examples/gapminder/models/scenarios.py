"""Each country's latest income, after a fall and after a rise."""

import polars as pl


def model(ctx):
    change = ctx.var("income_change")
    latest = ctx.ref("country_years").filter(pl.col("year") == pl.col("year").max().over("country"))
    moves = pl.DataFrame({"scenario": ["fall", "rise"], "factor": [1 - change, 1 + change]})
    return latest.join(moves, how="cross").select("country", "scenario", pl.col("income") * pl.col("factor"))
