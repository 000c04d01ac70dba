"""`explain` says only what is so."""

import math
import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import GAPMINDER, sales

import r2pipe
from r2pipe.report import allowed, wording
from r2pipe.report.groups import Groups


def explained(model, *group):
    return " ".join(model.explain(*group).split())


def under(model, heading, *group):
    """The sentences under a heading, as one line."""
    sections = dict(part.partition("\n")[::2] for part in model.explain(*group).split("\n\n"))
    return " ".join(sections.get(heading, "").split())


def test_what_is_and_is_not_supported(catchow):
    model = r2pipe.fit(catchow.origin.source, "orders", "spend", se="classical", time=False)
    supported = under(model, "What the fit supports")
    assert supported == "- Each extra 100 of spend goes with 5.4 more orders (95% interval 3.9 to 6.9 more)."
    text = explained(model)
    assert "line accounts for 90% of the variation in orders" in text
    assert not re.search("caus|effect|leads|drives", text.partition("What it does not support")[0])
    assert "spend is from 200 to 700." in text
    assert "That spend causes orders" in text
    assert "Errors are classical" in text
    assert "autocorrelation: give time" not in text
    assert "Shared trends and autocorrelation: give time" in explained(r2pipe.fit(sales(1), "units", "price"))


def test_percentages_for_logs():
    rows = sales(1).with_columns(
        units=pl.col("price") ** -2 * pl.when(season="winter").then(1.5).otherwise(1)
    )
    text = explained(r2pipe.fit(rows, "ln(units)", "ln(price)", categorical="season"))
    assert "Each 10% more price goes with 17% less units," in text  # 1.1⁻² = 0.826
    assert "season=winter, against spring, goes with 50% more units," in text
    assert "the fit is exact" in text
    assert "season is one of: spring, summer, winter." in text
    assert "refused if the group never had them together" in text


def test_many_groups_or_one():
    model = r2pipe.fit(sales(9)[:-38], "units", "price", by="store", diagnostics=False)
    assert "8 of 9 groups fitted; too few rows in 1." in explained(model)
    assert "Not checked. 8 of 9 groups have a clear effect" in explained(model)
    assert "median of only 8 of 9 groups" in explained(model)
    assert under(model, "Findings", 7) == "- Not checked: diagnostics are off."
    assert explained(model, 7) == explained(model, {"STORE": "7"}) != explained(model, 6)
    assert "Not fitted (too_few_rows): 2 usable rows" in explained(model, 8)
    with pytest.raises(r2pipe.UsageError, match="No group has store = 12"):
        model.explain(12)


def test_null_empty_and_the_text_null_are_three_groups():
    rows = sales(3).with_columns(pl.col("store").replace_strict({0: None, 1: "", 2: "NULL"}))
    model = r2pipe.fit(rows, "units", "price", by="store")
    titles = [model.explain({"store": key}).splitlines()[0].partition("= ")[2] for key in (None, "", "NULL")]
    assert titles == ["NULL", '""', '"NULL"']


def test_a_squared_term_gives_the_columns_effect_at_three_places():
    price = np.linspace(1, 9, 81)
    rows = pl.DataFrame({"price": price, "units": np.exp(5 - 0.45 * price + 0.02 * price**2)})
    text = explained(r2pipe.fit(rows, "ln(units)", ["price", "pow(price, 2)"]))
    less = [round(-100 * math.expm1(-0.45 + 0.02 * (2 * start + 1)), 1) for start in (1, 4.5, 8)]
    assert less == [32.3, 22.1, 10.4]
    assert (
        "Each extra 1 of price goes with 32% less units from price = 1, 22% less from 4.5 and 10% less from 8."
        in text
    )
    assert "of pow(price, 2) goes with" not in text


def test_a_product_gives_each_columns_effect_along_the_other():
    rows = sales(2).with_columns(deal=pl.col("week") % 2)
    rows = rows.with_columns(units=50 - 2 * pl.col("price") - 3 * pl.col("price") * pl.col("deal"))
    model = r2pipe.fit(rows, "units", ["price", "deal", "price * deal"], by="store")
    assert "Each extra 1 of price goes with 2 less units at deal = 0 and 5 less at 1" in explained(model, 0)
    assert "about 2 less units where deal is low" in explained(model)


def test_one_sign_convention_and_no_unclear_effect_under_supports():
    rows = sales(1, 200).with_columns(noise=np.random.default_rng(5).normal(size=200))
    model = r2pipe.fit(rows, "ln(units)", ["ln(price)", "promo", "noise"], se="classical")
    _, price, _, noise = model.coefficients["conf_low", "conf_high"].rows()
    assert noise[0] < 0 < noise[1]
    supported, unclear = under(model, "What the fit supports"), under(model, "What is unclear")
    most, least = (-100 * (1.1**end - 1) for end in price)
    assert f"less units (95% interval {least:.1f}% to {most:.1f}% less)" in supported
    assert "noise" not in supported
    assert re.search(r"noise goes with .*interval [\d.]+% less to [\d.]+% more\)", unclear)
    assert not re.search(r"[-+]\d", supported + unclear)


def printed_ends(model, column):
    """Each group's keys beside each end of its range, as printed."""
    text = wording.joined(allowed.sentences(model.design)[0])
    ends = (
        Groups(model)
        .wide.select(text.str.extract_groups(r"is from (.+?) to (.+?)(?:, which.*|\.)$"))
        .to_series()
    )
    keys = model.summary[model.design.key_names]
    return pl.concat(keys.with_columns(end.alias(column)) for end in ends.struct.unnest())


@pytest.mark.parametrize("margin", [None, "10%"])
@pytest.mark.parametrize(
    ("x", "column"), [("ln(gdpPercap)", "gdpPercap"), ("gdpPercap", "gdpPercap"), ("ln(pop)", "pop")]
)
def test_every_printed_end_is_allowed_and_a_little_more_is_not(x, column, margin):
    model = r2pipe.fit(GAPMINDER, "lifeExp", x, "country", margin=margin)
    ends = printed_ends(model, column).cast({column: float})
    assert model.predict(ends)["pred_status"].to_list() == ["ok"] * 284
    assert f"{column} is from {ends[column][0]:.15g} to" in explained(model, ends["country"][0])
    outward = np.repeat([-0.02, 0.02], 142) * np.tile(ends[column][142:].to_numpy(), 2)
    assert "ok" not in model.predict(ends.with_columns(pl.col(column) + outward))["pred_status"]


@pytest.mark.parametrize(
    ("values", "x", "expected"),
    [
        ([0.3, 0.5, 0.6, 0.7], "x", "from 0.3 to 0.7"),
        (pl.Series([0.1, 0.5, 0.6, 0.7], dtype=pl.Float32), "x", "from 0.1 to 0.7"),
        ([200.0, 300, 400, 700], "ln(x)", "from 200 to 700"),
        ([1e9 + 0.12345, 1e9 + 1, 1e9 + 2, 1e9 + 3.456], "x", "from 1000000000.13 to 1000000003.45"),
        ([1.2345e-9, 2e-9, 3e-9, 4.5678e-9], "x", "from 1.24e-09 to 4.56e-09"),
        ([date(2026, 1, day) for day in (5, 6, 8, 9)], "x", "from 2026-01-05 to 2026-01-09"),
        (
            [datetime(2026, 1, 5) + timedelta(seconds=s) for s in (0.5, 10, 20, 30.5)],
            "x",
            "from 2026-01-05 00:00:01 to 2026-01-05 00:00:30",
        ),
    ],
)
def test_ends_are_rounded_inwards_only_where_they_must_be(values, x, expected):
    model = r2pipe.fit(pl.DataFrame({"x": values, "y": [1.0, 3, 2, 5]}), "y", x)
    assert under(model, "It predicts only where") == f"- x is {expected}."


def test_the_settings_are_named():
    rows = sales(2).with_columns(day=pl.date(2026, 1, 5) + pl.duration(weeks="week"))
    model = r2pipe.fit(rows, "units", "price", by="store", where="price < 8.5", weight="w", se="hc3")
    for group in ((), (1,)):
        text = under(model, "How it was fitted", *group)
        assert "Only rows where price < 8.5. - Rows are weighted by w. - The time is day, detected" in text
        assert "Errors are HC3" in text


def test_verdicts_are_counted_and_the_naive_forecast_leads():
    model = r2pipe.fit(GAPMINDER, "lifeExp", "year", "country", time="year")
    counts = dict(model.coefficients.filter(term="year")["verdict"].value_counts().rows())
    assert f"It is clear in {counts['clear']}" in explained(model)
    assert f"unclear in {counts['unclear']}, suspect in {counts['suspect']}." in explained(model)
    japan = pl.read_csv(GAPMINDER).filter(country="Japan")
    year, life = japan["year"].to_numpy(), japan["lifeExp"].to_numpy()
    errors = np.polyval(np.polyfit(year[:10], life[:10], 1), year[10:]) - life[10:]
    ratio = np.linalg.norm(errors) / np.linalg.norm(life[10:] - life[9])
    assert under(model, "How well it predicts", "Japan").startswith(
        f"- On 2 held-out rows it predicts worse than repeating the last value: its errors are {ratio:.2g} times"
    )


def test_absorbed_effects_and_their_levels():
    model = r2pipe.fit(sales(30), "ln(units)", "ln(price)", absorb="store", cluster="week")
    text = explained(model)
    assert "less) within one store." in text
    assert f"Within one store, the terms account for {model.summary['within_r2'].item():.0%} of it." in text
    assert "store is one of: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, or one of 18 others" in text
    assert "Errors are clustered by week" in text


def test_pooled_and_borrowed_slopes():
    rows = sales(12).with_columns(price=pl.when(pl.col("store") == 2).then(5.0).otherwise("price"))
    rows = rows.with_columns(y=pl.col("promo") + 0.3 * pl.col("store") * pl.col("price"))
    model = r2pipe.fit(rows, "y", "price", "store", pool=True)
    row = model.coefficients.filter(store=5, term="price").row(0, named=True)
    assert f"own rows give {row['own_estimate']:.3g}, and count for" in under(model, "Own against pooled", 5)
    assert "borrowed from its pool" in explained(model, 2)
    assert under(model, "What the fit supports", 2) == ""
    assert "price is 5." in explained(model, 2)
    assert "It is wholly borrowed in 1." in explained(model)


def test_the_stated_range_leaves_out_what_the_guard_does():
    rows = sales(1, 200).with_columns(price=pl.when(pl.col("week") == 9).then(1048.0).otherwise("price"))
    model = r2pipe.fit(rows, "units", "price")
    high = math.floor(100 * rows["price"].sort()[-2]) / 100
    assert f"to {high:g}, which leaves out a wild value" in under(model, "It predicts only where")
    assert "Each extra 1 of price" in explained(model)


def test_changes_and_lags_are_spoken_of_as_such():
    rows = sales(1, 60).with_columns(day=pl.date(2026, 1, 5) + pl.duration(weeks="week"))
    rows = rows.with_columns(units=(pl.col("price") ** -2) * (0.1 * pl.col("promo").shift(2)).cum_sum().exp())
    text = explained(r2pipe.fit(rows, "diff(ln(units))", ["diff(ln(price))", "lag(promo, 2)"], time="day"))
    assert "A rise of 10% in price over 1 week goes with a change in units that is 17% lower" in text
    assert "Each extra 1 of promo 2 weeks earlier goes with a change in units that is 11% higher" in text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ([wording.number(12345.678)], "12,346"),
        ([wording.number(-0.000123456)], "-0.000123"),
        ([wording.number(1.23456e-9)], "1.23e-09"),
        ([wording.number(1.23456e20)], "1.23e+20"),
        ([wording.written(pl.lit(-0.001), 2, zeros=True)], "0.00"),
        (wording.percent(pl.lit(0.99997)), "99.997%"),
        (wording.counted(pl.lit(1234567), "row"), "1,234,567 rows"),
        (wording.counted(pl.lit(100), "row"), "100 rows"),
        ([wording.p_value(pl.lit(0.0))], "< 0.001"),
        ([wording.precise(pl.lit(3.0000123), pl.lit(2e-5), 2)], "3.000012"),
    ],
)
def test_numbers(text, expected):
    assert wording.spoken(text) == expected


@pytest.mark.parametrize(
    ("trending", "main"), [(4, "A term cannot be told from a trend"), (1, "Rows were left out")]
)
def test_the_main_problem_is_the_gravest_common_one(trending, main):
    rng, g, t = np.random.default_rng(0), np.repeat(np.arange(6), 100), np.tile(np.arange(100), 6)
    x, y = rng.normal(size=(2, 600)) + t / 5 * (g < trending)
    rows = pl.DataFrame({"g": g, "t": t, "x": x, "y": np.where(t % 5 == 2, np.nan, y)})
    assert under(r2pipe.fit(rows, "y", "x", "g", time="t"), "What is the main problem?").startswith(
        f"- {main}"
    )
