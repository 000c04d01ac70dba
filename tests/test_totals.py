"""A row that sums the rows above it is left out and reported, whatever its label. Any other row is data."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import close

import r2pipe
from r2pipe.sources import typed
from r2pipe.sources.totals import Totals

RNG = np.random.default_rng(1)
SIZES = {"North": 1, "South": 9, "East": 2, "West": 12}
ROWS = pd.DataFrame(
    {
        "store": np.repeat(list(SIZES), list(SIZES.values())),
        "week": pd.date_range("2026-01-05", periods=24, freq="7D").strftime("%Y-%m-%d"),
        "spend": RNG.uniform(200, 900, 24).round(2),
        "orders": RNG.integers(20, 60, 24),
    }
)


def body(rows=ROWS):
    return rows.to_csv(index=False, header=False, lineterminator="\n")


def total(labels, rows=ROWS):
    return f"{labels},{rows.spend.sum():.2f},{rows.orders.sum()}\n"


def with_subtotals(labels, fewest=1, rows=ROWS):
    groups = rows.groupby("store", sort=False)
    return "".join(
        body(part) + total(labels.format(name), part) * (len(part) >= fewest) for name, part in groups
    )


FILES = {
    **{
        label: body() + total(f"{label},")
        for label in ("Subtotal", "TOTAL 2026", "Gesamtergebnis", "合計", "")
    },
    "a label for a date": body() + total("West,all weeks"),
    "no empty cell": body() + total("West,2026-12-31"),
    "notes below": body() + total("Sum,") + "\nSource: the till\n",
    "an average beside the sum": body() + f",,{ROWS.spend.mean():.2f},{ROWS.orders.sum()}\n",
    "rounded": body() + f"All,,{ROWS.spend.sum() + 0.02:.2f},{ROWS.orders.sum() - 1}\n",
    "rows after it": body(ROWS[:12]) + total("Total,", ROWS[:12]) + body(ROWS[12:]),
    "under each group": with_subtotals("{} Total,"),
    "under each group, unlabelled": with_subtotals(",") + total(","),
    "under each group, in the date column": with_subtotals("{},Subtotal") + total("Grand Total,"),
    "under the larger groups only": with_subtotals("{} Total,", fewest=3) + total("Total,"),
    "three levels": "".join(
        with_subtotals("{} Total,", rows=part) + total("Region,", part) for part in (ROWS[:10], ROWS[10:])
    )
    + total("All,"),
}


def assert_fits(summary, rows=ROWS):
    expected = smf.ols("orders ~ spend", rows).fit()
    assert (summary["n_obs"], summary["n_dropped"]) == (len(rows), 0)
    close([summary["slope"], summary["r2"]], [expected.params["spend"], expected.rsquared])


def fit(path, **options):
    return r2pipe.fit(path, "orders", "spend", diagnostics=False, **options).summary.row(0, named=True)


@pytest.fixture
def save(tmp_path):
    def write(text, name="a.csv", header="store,week,spend,orders\n"):
        (tmp_path / name).write_text(header + text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize("case", FILES)
def test_totals_are_left_out_and_reported(case, save, caplog):
    assert_fits(fit(save(FILES[case]), time="week"))
    assert "the rows above, such as" in caplog.text


def test_the_command_names_the_row_and_the_way_to_keep_it(save, cli):
    path, arguments = save(FILES["Subtotal"]), ["--y=orders", "--x=spend", "--format=json"]
    run = cli("fit", path, *arguments)
    assert_fits(json.loads(run.out)[0])
    assert f"left out a row that sums the rows above, such as 'Subtotal, {ROWS.spend.sum():.2f}," in run.err
    assert "(--keep-totals)" in run.err
    assert_fits(json.loads(cli("fit", path, *arguments, "--keep-totals").out)[0], pd.read_csv(path))


def test_decimal_commas_and_a_file_without_labels(save):
    text = "".join(line.split(",", 2)[2] for line in FILES[""].splitlines(keepends=True))
    assert_fits(fit(save(text.replace(",", ";").replace(".", ","), header="spend;orders\n")))


def test_each_file_of_a_glob_has_its_own_total(save, tmp_path):
    save(body(ROWS[:8]), "1.csv")
    save(body(ROWS[8:]) + total("All,2026-12-31", ROWS[8:]), "2.csv")
    assert_fits(fit(tmp_path / "*.csv"))


@pytest.mark.parametrize("case", ["no empty cell", "a label for a date", "under each group"])
def test_totals_beyond_the_first_rows(case, save, monkeypatch):
    monkeypatch.setattr(typed, "SAMPLE_ROWS", 8)
    assert_fits(fit(save(FILES[case]), time="week"))


def test_a_key_keeps_its_type(save):
    text = with_subtotals("{} Total,", rows=ROWS.assign(store=np.repeat([9, 10], 12)))
    assert r2pipe.fit(save(text), "orders", "spend", by="store").summary["store"].to_list() == [9, 10]


@pytest.mark.parametrize("label", ["Total", "Average", "Sum"])
def test_a_label_alone_makes_no_total(label, save, catchow):
    path = save(body() + f"{label},,512.50,33\n")
    assert_fits(fit(path), pd.read_csv(path))
    plans = save(f"Low,300\nHigh,600\n{label},450\n", header="scenario,spend\n")
    assert catchow.predict(plans)["scenario"].to_list() == ["Low", "High", label]


@pytest.mark.parametrize(
    "columns",
    [
        [[1, 2, 3, 4], [2, 4, 6, 8]],
        [[1, 2, 3], [np.pi, 2 * np.pi, 3 * np.pi]],
        [[1, 2, 3, 6, 12, 24], [2, 4, 6, 12, 24, 48]],
        [[100, 200, 300, 600]],
        [2.0 ** np.arange(30), 8 * 2.0 ** np.arange(30)],
        [[1, 1, 2, 3, 5, 8, 13], [0, 0, 0, 0, 0, 0, 0]],
    ],
)
def test_series_that_happen_to_sum_are_data(columns):
    numbers = np.array(columns, dtype=float).T
    unmarked = np.zeros(len(numbers), dtype=bool)
    assert Totals(numbers, unmarked, unmarked).rows() == []


def test_random_tables_lose_no_row_and_keep_no_total():
    rng, lost, kept = np.random.default_rng(0), 0, 0
    draws = [
        lambda shape: rng.poisson(3, shape),
        lambda shape: rng.integers(-3, 4, shape),
        lambda shape: rng.normal(size=shape).round(1),
        lambda shape: rng.lognormal(3, 1.5, shape).round(),
    ]
    for i in range(400):
        numbers = draws[i % 4]((rng.integers(8, 80), rng.integers(2, 5))).astype(float)
        marks = rng.random((2, len(numbers) + 1)) < 0.05
        lost += bool(Totals(numbers, *marks[:, :-1]).rows())
        marks[:] = False
        kept += i % 4 in (0, 3) and Totals(np.vstack([numbers, numbers.sum(0)]), *marks).rows() != [
            len(numbers)
        ]
    assert (lost, kept) == (0, 0)
