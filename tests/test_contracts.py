import pandera.polars as pa
import polars as pl
import pytest
from helpers import DATA, assert_same_results, sales
from pandera.config import config_context

import r2pipe


class Sales(pa.DataFrameModel):
    store: int
    week: int
    price: float = pa.Field(gt=0)
    season: str = pa.Field(isin=["spring", "summer", "winter"])

    class Config:
        unique = ("store", "week")

    @pa.dataframe_check
    @classmethod
    def units_are_plausible(cls, data):
        return data.lazyframe.select(pl.col("units") < 100 * pl.col("units").median())

    @pa.check("price")
    @classmethod
    def cheap_on_average(cls, data):
        return data.lazyframe.select(pl.col(data.key).mean() < 10)


def last(value, name):
    return pl.when(pl.int_range(pl.len()) == pl.len() - 1).then(pl.lit(value)).otherwise(name).alias(name)


@pytest.fixture(scope="module")
def many():
    return sales(3, 100_000)


def test_valid_rows_pass(many):
    assert r2pipe.fit(many.lazy(), "units", "price", schema=Sales).summary["n_obs"].item() == 300_000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ([last(-2.5, "price")], "price fails greater_than(0) in 1 row, such as -2.5"),
        ([last(None, "season")], "season fails not_null in 1 row, such as NULL"),
        ([last(0, "store"), last(0, "week")], "store, week fails unique in 2 rows, such as (0, 0)"),
        ([last(1e9, "units")], "the table fails units_are_plausible in 1 row"),
        ([last(1e9, "price")], "price fails cheap_on_average"),
        ([pl.col("week").cast(float)], "expected column 'week' to have type Int64"),
    ],
)
def test_the_last_row_counts_as_much_as_the_first(many, change, message):
    with config_context(validation_enabled=False), pytest.raises(r2pipe.ContractError) as error:
        r2pipe.fit(many.with_columns(change).lazy(), "units", "price", schema=Sales)
    assert message in str(error.value)


def test_a_missing_column():
    with pytest.raises(r2pipe.ContractError, match="column 'season' not in"):
        r2pipe.fit(sales().drop("season"), "units", "price", schema=Sales)


def test_a_file_is_read_as_the_contract_declares():
    columns = {"store": pa.Column(str), "orders": pa.Column(float), "spend": pa.Column(float)}
    arguments = {"source": DATA / "as-saved" / "typed-header.tsv", "y": "orders", "x": "spend"}
    assert r2pipe.fit(**arguments, schema=pa.DataFrameSchema(columns)).n_fitted == 1
    with pytest.raises(r2pipe.ContractError, match=r"spend fails dtype\(Int64\) in 20 rows, such as 1125.5"):
        r2pipe.fit(**arguments, schema=pa.DataFrameSchema(columns | {"spend": pa.Column(int)}))


@pytest.mark.parametrize("pair", [[1.5, 1.5], [0.0, -0.0], [float("nan"), -float("nan")]])
def test_a_unique_column_compares_values_and_not_their_bits(pair):
    rows = sales(1, 5).with_columns(code=pl.Series([*pair, 7.0, None, None]))
    contract = pa.DataFrameSchema({"code": pa.Column(float, unique=True, nullable=True)})
    assert r2pipe.fit(rows[1:], "units", "price", schema=contract).n_fitted == 1
    with pytest.raises(r2pipe.ContractError, match="code fails unique in 2 rows"):
        r2pipe.fit(rows[:4], "units", "price", schema=contract)


DEFAULTS = pa.DataFrameSchema(
    {
        "promo": pa.Column(float, pa.Check.gt(-9), default=0.5),
        "season": pa.Column(str, default="it's unknown"),
        "w": pa.Column(float, default=1.0),
    },
    add_missing_columns=True,
)
GAPS = sales(1).with_columns(
    last(None, "season"), promo=pl.Series([None, float("nan"), *range(38)], dtype=float)
)


def test_a_default_fills_what_pandera_fills(backend):
    arguments = {"y": "units", "x": "promo", "categorical": "season", "diagnostics": False}
    model = backend.fit(GAPS.drop("w"), schema=DEFAULTS, **arguments)
    assert model.summary["n_obs"].item() == 40
    assert_same_results(model, r2pipe.fit(DEFAULTS.validate(GAPS), **arguments))


def test_a_default_in_a_file_of_integers_and_its_check(tmp_path):
    (path := tmp_path / "a.csv").write_text("promo,season,units\n1,a,2\n2,a,4\nNA,a,1\n4,a,8\n")
    assert r2pipe.fit(path, "units", "promo", schema=DEFAULTS).ranges["min_value"].to_list() == [0.5, 1]
    with pytest.raises(r2pipe.ContractError, match=r"promo fails greater_than\(-9\) in 1 row, such as -10"):
        r2pipe.fit(path, "units", "promo", schema=DEFAULTS.update_column("promo", default=-10.0))


def test_checks_that_warn_and_checks_that_cannot_run(caplog):
    def fit(check):
        return r2pipe.fit(
            sales(), "units", "price", schema=pa.DataFrameSchema({"price": pa.Column(float, check)})
        )

    assert fit(pa.Check.lt(3, raise_warning=True)).n_fitted == 1
    assert "less_than(3)" in caplog.text
    with pytest.raises(r2pipe.ContractError, match="cannot run: ZeroDivisionError"):
        fit(pa.Check(lambda data: 1 / 0))


def test_a_pattern_names_the_column_that_breaks_it():
    contract = pa.DataFrameSchema({"^pr.*$": pa.Column(float, pa.Check.gt(-9), regex=True)})
    with pytest.raises(r2pipe.ContractError, match=r"promo fails greater_than\(-9\) in 1 row"):
        r2pipe.fit(sales().with_columns(last(-10.0, "promo")), "units", "price", schema=contract)


def test_what_would_change_only_the_checked_copy_is_refused():
    contract = pa.DataFrameSchema({"price": pa.Column(float, default=pl.col("w"))})
    with pytest.raises(r2pipe.UsageError, match="an expression as a default"):
        r2pipe.fit(sales(), "units", "price", schema=contract)
