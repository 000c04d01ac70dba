"""Terms as people write them: what has two readings, what comes from R or Python, and what they try next."""

import json
import time
from datetime import UTC, date, datetime, timedelta

import duckdb
import polars as pl
import pytest
from helpers import close, need, sales, statsmodels_fit
from polars import col

import r2pipe
from r2pipe.terms import expressions
from r2pipe.terms.binding import Binder

ROWS = sales(1).rename({"price": "a", "w": "b", "season": "s", "units": "y"})
ROWS = ROWS.with_columns(col("a").alias("Sepal.Length"), day=date(2026, 1, 5) + pl.duration(weeks="week"))


def assert_fits(model, *terms, rows=ROWS):
    named = {f"x{i}": term for i, term in enumerate(terms)}
    close(model.coefficients["estimate"], statsmodels_fit(rows.with_columns(**named), "y", [*named]).params)


A, B = col("a"), col("b")
AMBIGUOUS = {
    "-(a - 5)**2": {"-((a - 5)**2)": -((A - 5) ** 2), "(-(a - 5))**2": (A - 5) ** 2},
    "-a^2": {"-(a**2)": -(A**2), "(-a)**2": A**2},
    "b**2**3": {"b**(2**3)": B**8, "(b**2)**3": B**6},
    "log(a)": {"ln(a)": A.log(), "log10(a)": A.log10()},
    "LOG(a, 2)": {"ln(a) / ln(2)": A.log(2), "ln(2) / ln(a)": 1 / A.log(2)},
    "a + b": {"(a + b)": A + B},
    "a + b - 1": {"(a + b - 1)": A + B - 1},
}


@pytest.mark.parametrize("term", AMBIGUOUS)
def test_a_term_with_two_readings_is_refused_and_each_spelling_works(term, cli):
    ROWS.write_csv("rows.csv")
    run = cli("fit", "rows.csv", "--y=y", f"--x={term}")
    assert (run.code, "has two readings" in run.err) == (2, True)
    for spelling, value in AMBIGUOUS[term].items():
        assert spelling in run.err
        assert_fits(r2pipe.fit(ROWS, "y", spelling), value)


@pytest.mark.parametrize(
    "arguments",
    [
        {"x": "exp(-(a - 5)**2 / 8)"},
        {"y": "log(y)"},
        {"weight": "log(a)"},
        {"where": "log(a) > 0.5"},
        {"holdout": "-a**2 < -9"},
        {"categorical": "floor(log(a))"},
        {"x": {"size": "log(a)"}},
    ],
)
def test_two_readings_are_refused_wherever_they_stand(arguments):
    with pytest.raises(r2pipe.UsageError, match="has two readings"):
        r2pipe.fit(ROWS, **{"y": "y", "x": "a"} | arguments)


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("a - 2000", A - 2000),
        ("a + 1", A + 1),
        ("a * b", A * B),
        ("a - b", A - B),
        ("b - a**2", B - A**2),
        ("pow(-a, 2)", A**2),
        ("log(2, a)", A.log(2)),
        ("log2(a)", A.log(2)),
        ("ln(a + b)", (A + B).log()),
        ("a + b AS total", A + B),
    ],
)
def test_a_term_with_one_reading_is_fitted(term, value):
    assert_fits(r2pipe.fit(ROWS, "y", term), value)


def test_a_stored_model_keeps_the_reading_that_it_was_fitted_with(monkeypatch, tmp_path, database):
    ROWS.write_csv(path := tmp_path / "rows.csv")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("r2pipe.terms.ambiguity.refuse_ambiguous", lambda *_: None)
        earlier_release.setattr("r2pipe.terms.ambiguity.refuse_sum", lambda *_: None)
        r2pipe.fit(path, "y", ["log(a)", "a + b"], where="log(b) < 9").write(database, "m")
    model = r2pipe.load(database, "m")
    expected = statsmodels_fit(ROWS.with_columns(p=A.log10(), q=A + B), "y", ["p", "q"])
    close(model.predict(ROWS)["pred"], expected.fittedvalues)
    assert "log(a)" in model.explain()
    need("plotly", module="plotly")
    model.report(page := tmp_path / "report.html")
    assert "log(a)" in page.read_text()
    assert ROWS.height in [len(trace.x) for trace in model.plot().data]


def test_a_column_may_have_a_name_that_would_be_ambiguous():
    rows = ROWS.with_columns(A.alias("log(a)"), B.alias("a + b"), col("week").alias("sold as new"))
    model = r2pipe.fit(rows, "y", ["log(a)", "a + b", "sold as new"])
    assert_fits(model, A, B, col("week"))
    assert model.coefficients["term"].to_list()[1:] == ["log(a)", "a + b", "sold as new"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"y": "y ~ a + ln(a + b)", "x": []}, "y='y', x=['a', 'ln(a + b)']"),
        ({"x": "y ~ a + b"}, "y='y', x=['a', 'b']"),
        ({"x": "~ a"}, "y='y', x=['a']"),
        ({"x": "C(s)"}, 'categorical="s"'),
        ({"x": "factor(s)"}, 'categorical="s"'),
        ({"x": "as.factor(week)"}, 'categorical="week"'),
        ({"x": "I(a^2)"}, "write (a^2)"),
        ({"x": "np.log(a)"}, "Write ln(a)"),
        ({"x": "np.log1p(a)"}, "Write ln(1 + a)"),
        ({"x": "np.sqrt(a)"}, "write sqrt(a)"),
        ({"x": "poly(a, 2)"}, 'x=["a", "a^2"]'),
        ({"x": "a:b"}, "a * b"),
        ({"x": "a,pow(b, ln(a))"}, "['a', 'pow(b, ln(a))']"),
        ({"by": "store,s"}, "['store', 's']"),
        ({"x": "ln(Sepal.Length)"}, 'ln("Sepal.Length")'),
        ({"x": "size=ln(a)"}, "ln(a) AS size"),
        ({"time": ""}, '"column_1"'),
    ],
)
def test_a_habit_from_elsewhere_gets_the_spelling_for_here(arguments, advice):
    with pytest.raises(r2pipe.UsageError) as error:
        r2pipe.fit(ROWS, **{"y": "y", "x": "a"} | arguments)
    assert advice in str(error.value)


@pytest.mark.parametrize(("text", "cast", "value"), [("a", "DOUBLE", A), ("day", "DATE", col("day"))])
def test_the_casts_advised_for_text_give_its_values(backend, text, cast, value):
    rows = ROWS.with_columns(col(text).cast(pl.String).alias("as text"))
    with pytest.raises(r2pipe.UsageError) as error:
        backend.fit(rows, y="y", x="as text")
    advice = f'CAST("as text" AS {cast})'
    assert advice in str(error.value)
    assert_fits(backend.fit(rows, y="y", x=advice), value.to_physical())


@pytest.mark.parametrize(
    "month",
    [
        "CAST(substr(day, 6, 2) AS INTEGER)",
        "CAST(right(left(day, 7), 2) AS INTEGER)",
        "CAST(split_part(day, '-', 2) AS INTEGER)",
        "CAST(regexp_extract(day, '-(..)-', 1) AS INTEGER)",
        "CAST(replace(day, '-', '') AS INTEGER) // 100 % 100",
        "month(strptime(day, '%Y-%m-%d'))",
        "month(try_strptime(day, '%Y-%m-%d'))",
        "month(CAST(day AS DATE)) * length(day) / 10",
        "month(day) * length(basket)",
    ],
)
def test_dates_stay_text_for_a_function_of_text(month):
    rows = ROWS.with_columns(col("day").cast(pl.String), basket=[1])
    assert_fits(r2pipe.fit(rows, "y", month), col("day").dt.month())


def test_an_expression_can_be_a_category(backend):
    model = backend.fit(ROWS, y="y", x="a", categorical={"quarter(day)": 2, "a > b + 3": None})
    quarter = col("day").dt.quarter()
    assert_fits(model, A, quarter == 1, quarter == 3, quarter == 4, A > B + 3)
    assert model.coefficients["term"].to_list()[2:] == [
        *(f"quarter(day)={level}" for level in (1, 3, 4)),
        "a > b + 3=true",
    ]
    assert backend.predict(model, ROWS)["pred_status"].unique().to_list() == ["ok"]


def test_named_terms(cli):
    model = r2pipe.fit(ROWS, "y", {"elasticity": "ln(a)", 'the "rest"': "b"}, margin={"elasticity": 1})
    assert model.coefficients["term"].to_list()[1:] == ["elasticity", 'the "rest"']
    assert_fits(model, A.log(), B)
    ROWS.write_csv("rows.csv")
    run = cli("fit", "rows.csv", "--y=y", "--x=ln(a) as elasticity", "--show=coefficients", "--format=json")
    assert json.loads(run.out)[1]["term"] == "elasticity"


def test_named_terms_in_a_project(tmp_path):
    ROWS.write_csv(tmp_path / "rows.csv")
    (tmp_path / "r2pipe.yml").write_text(
        "database: w.duckdb\nsources:\n  weekly: {path: rows.csv}\n"
        "regressions:\n  m:\n    from: weekly\n    y: y\n    x: {elasticity: ln(a)}\n    time: false\n"
    )
    r2pipe.build(tmp_path)
    model = r2pipe.load(tmp_path / "w.duckdb", "m")
    assert (model.coefficients["term"][1], model.design.time) == ("elasticity", None)
    assert_fits(model, A.log())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": ["a", "week=1"], "categorical": "week", "where": "week < 3"}, 'would be called "week=1"'),
        ({"x": {"a": "ln(a)"}}, 'would be called "a"'),
        ({"x": ["a AS p", "b AS p"]}, 'would be called "p"'),
        ({"x": {"(intercept)": "a"}}, "would be called"),
        ({"categorical": ["s", "S"]}, "categorical names the same thing twice"),
    ],
)
def test_no_two_things_share_a_name(arguments, message):
    with pytest.raises(r2pipe.UsageError, match=message):
        r2pipe.fit(ROWS, "y", **arguments)


def test_a_reference_finds_its_category_in_any_letter_case(cli):
    ROWS.write_csv("rows.csv")
    arguments = ["--categorical=s", "--reference=S=summer", "--show=coefficients", "--format=json"]
    rows = json.loads(cli("fit", "rows.csv", "--y=y", *arguments).out)
    assert [row["term"] for row in rows] == ["(intercept)", "s=spring", "s=winter"]


def test_levels_keep_their_declared_order():
    order = ["autumn", "winter", "summer", "spring"]
    with duckdb.connect() as connection:
        connection.register("weekly", ROWS)
        table = f"SELECT y, CAST(s AS ENUM{tuple(order)}) AS s FROM weekly"
        models = [
            r2pipe.fit(table, "y", categorical="s", connection=connection),
            r2pipe.fit(ROWS.cast({"s": pl.Enum(order)}), "y", categorical="s"),
        ]
    for model in models:
        assert model.coefficients["term"].to_list()[1:] == ["s=summer", "s=spring"]
        assert_fits(model, col("s") == "summer", col("s") == "spring")


@pytest.mark.parametrize(
    "value",
    [str, lambda i: f"'{datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=i)}'"],
    ids=["numbers", "instants"],
)
def test_a_list_of_values_takes_time_in_proportion(value):
    def seconds(size):
        start = time.process_time()
        Binder({"t": "TIMESTAMP"}).condition(f"t IN ({', '.join(map(value, range(size)))})")
        return time.process_time() - start

    assert seconds(8_000) < 24 * seconds(1_000)  # The square would be 64.


def test_an_expression_at_the_limits_runs(backend):
    calls = expressions.MOST_NESTING
    chain = " OR ".join(f"week = {2 * i}" for i in range(expressions.MOST_DEPTH - 2))
    model = backend.fit(ROWS, y="y", x="abs(" * calls + "a" + ")" * calls, where=chain)
    assert_fits(model, A, rows=ROWS.filter(col("week") % 2 == 0))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("(" * 26 + "a" + ")" * 26 + " > 1", "nested more than 25 deep"),
        ("(" * 5000 + "a" + ")" * 5000 + " > 1", "nested more than 25 deep"),
        ("NOT " * 5000 + "a > 1", "nested more than 25 deep"),
        (" OR ".join(["a > 1"] * 5000), "chains more than"),
        ("s = '" + "x" * 2_000_000 + "'", "over 2,000,000 characters"),
    ],
    ids=["brackets", "more brackets", "negations", "chain", "length"],
)
def test_an_expression_past_the_limits_is_refused(where, message):
    with pytest.raises(r2pipe.UsageError, match=message):
        r2pipe.fit(ROWS, "y", "a", where=where)


def test_syntax_is_checked_without_a_source():
    for text in ("unit price", "Sales ($)", "A+", "ln(a) AS size", "diff(ln(a), 2)"):
        expressions.check_syntax(text)
    terms, conditions = ["ln(a", "ln(a) +", "a * / 2", "a *"], ["a >", "s = 'x", "a AND"]
    for text in terms + conditions:
        with pytest.raises(r2pipe.UsageError, match="not a valid SQL expression"):
            expressions.check_syntax(text, condition=text in conditions)
