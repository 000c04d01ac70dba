"""The result schemas, as users apply them to their own copies."""

import polars as pl
import pytest
from helpers import close, sales
from pandera.errors import SchemaError

import r2pipe
from r2pipe.schemas.results import RESULT_TABLES, Coefficients, Summary


@pytest.fixture(scope="module")
def model():
    return r2pipe.fit(sales(), y="units", x="price", by="store", absorb="season")


def test_every_table_passes(model):
    for suffix, table in model.tables.items():
        assert RESULT_TABLES[suffix].validate(table).equals(table)


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"r2": 7.0}, "R²"),
        ({"sigma": float("nan")}, "no NaN or infinity"),
        ({"fit_status": pl.lit("fine")}, "a known status"),
        ({"store": 1}, "one row for each key"),
        ({"n_obs": 1.5}, "n_obs"),
    ],
)
def test_a_broken_copy_fails(model, change, rule):
    with pytest.raises(SchemaError, match=rule):
        Summary.validate(model.summary.with_columns(**change))


def test_a_fit_checks_its_own_tables(model):
    with pytest.raises(r2pipe.R2PipeError, match="the estimate inside its interval"):
        Coefficients.conform(model.coefficients.with_columns(conf_high=-1e9), model.coefficients[:, :1])


def test_a_new_result_column_gives_way_to_a_key(model, backend):
    rows = sales().with_columns(se_kind="store", verdict="store", level="store")
    keyed = r2pipe.fit(rows, y="units", x="price", by=["se_kind", "verdict", "level"], absorb="season")
    keyed.write(backend.connection, "keyed")
    stored = r2pipe.load(backend.connection, "keyed")
    assert stored.summary.select("se_kind", "se_kind_result").rows() == [(0, "hc3"), (1, "hc3"), (2, "hc3")]
    assert stored.coefficients["verdict_result"].to_list() == model.coefficients["verdict"].to_list()
    assert stored.effects["level_result"].to_list() == model.effects["level"].to_list()
    close(stored.predict(rows)["pred"], model.predict(rows)["pred"])
