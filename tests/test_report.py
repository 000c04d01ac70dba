"""The report, in a real browser."""

import shutil

import numpy as np
import polars as pl
import pytest
from helpers import DATA, close, need, sales

import r2pipe
from r2pipe.report.points import MOST_POINTS, drawings

KEY, COLUMN = "</script><b>", "<img src=x onerror=alert(1)> $a^$"


@pytest.fixture(scope="module")
def browser():
    need(
        "Chromium", path := shutil.which("chromium") or shutil.which("chromium-browser"), module="playwright"
    )
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a model's report, and afterwards checks that it made no request and logged nothing."""
    page, problems, path = browser.new_page(), [], tmp_path / "report.html"
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.on(
        "request",
        lambda request: request.url.startswith(("data:", path.as_uri())) or problems.append(request),
    )

    def open_report(model, *groups):
        model.report(path, groups)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert problems == []


def first_cells(page):
    return page.locator("#rows td:first-child").all_inner_texts()


def test_search_sort_and_users_text(show):
    rows = sales(40).with_columns(
        pl.col("store").cast(str).replace({"3": KEY}), pl.col("price").alias(COLUMN)
    )
    model = r2pipe.fit(rows, "units", COLUMN, by="store", time="week")
    page = show(model, KEY)
    assert COLUMN in page.inner_text("h1")
    assert page.inner_text("article h3") == f"store = {KEY}"
    assert (
        page.evaluate(
            "Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode()))).then(a => "
            "a.length)"
        )
        > 30
    )

    page.fill("#search", "SCRIPT")
    assert first_cells(page) == [KEY]
    page.fill("#search", "")
    ranked = model.summary.sort("slope")["store"].to_list()
    for expected in (ranked, ranked[::-1]):
        page.click("button[data-column=slope]")
        assert first_cells(page) == expected[:15]
    page.click("#more")
    assert len(first_cells(page)) == 40

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_groups_that_need_attention_come_first(show):
    page = show(r2pipe.fit(DATA / "anscombe.csv", "y", "x", by="set"))
    assert first_cells(page)[-1] == "1"


@pytest.mark.parametrize(
    "arguments",
    [{"by": "kind"}, {"by": "kind", "min_rows": 99}, {"where": "kind = 'perfect'", "diagnostics": False}],
)
def test_awkward_groups_still_get_a_report(show, arguments):
    assert show(r2pipe.fit(DATA / "awkward.csv", "y", "x", **arguments)).locator("article").count() >= 1


def test_a_hundred_thousand_groups_stay_small_and_searchable(show, tmp_path):
    rows = sales(100_000, 8).with_columns(
        pl.format("a rather long name for the store number {}", "store").alias("store")
    )
    page = show(r2pipe.fit(rows, "units", "price", by="store"))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert "groups that least need attention are left out" in page.inner_text("#groups")
    page.fill("#search", first := first_cells(page)[0])
    assert first in first_cells(page)


def test_a_stored_model_says_why_it_has_no_points(cli, tmp_path):
    def report():
        assert cli("report", "m", "--database=w.duckdb", "--output=r.html", "--group=store=1").code == 0
        return (tmp_path / "r.html").read_text()

    sales(2).write_csv("sales.csv")
    cli("fit", "sales.csv", "--y=units", "--x=price", "--by=store", "--database=w.duckdb", "--name=m")
    assert report().count('alt="Residuals') == 2
    sales(2).with_columns(pl.col("units") + 0.1 * pl.col("store") * pl.col("promo")).write_csv("sales.csv")
    page = report()
    assert (page.count('alt="Residuals'), page.count("rows have changed since the fit")) == (1, 1)
    (tmp_path / "sales.csv").unlink()
    page = report()
    assert (
        page.count('alt="Residuals'),
        page.count('alt="The fit'),
        page.count("cannot be read again. No file"),
    ) == (0, 2, 2)


def test_the_sample_keeps_the_influential_row(backend):
    rows = sales(1, 20_000).with_columns(
        pl.when(pl.col("week") == 777).then(5000.0).otherwise("units").alias("units")
    )
    points = drawings(backend.fit(rows, y="units", x="price"), [0])[0].points
    assert MOST_POINTS <= points.height <= MOST_POINTS + 10
    assert points.filter("influential")["y"].to_list() == [5000]


def test_the_line_ends_where_the_fitted_range_does(catchow):
    line, *dots = catchow.plot().axes[0].lines
    x = line.get_xdata()
    assert (x[0], x[-1], sum(len(each.get_xdata()) for each in dots)) == (200, 700, 10)
    close(line.get_ydata(), 292 / 33 + 89 / 1650 * np.asarray(x))
    several = r2pipe.fit(sales(), "units", ["price", "promo"], by="store", time="week").plot({"store": 1})
    assert [axes.get_title("left") for axes in several.axes] == [
        "Actual against fitted",
        "Residuals by fitted value",
        "Residuals over time",
    ]


def test_notebook_views(catchow):
    assert repr(catchow) == "<r2pipe.Model orders on spend: 1 of 1 group fitted, R² 0.897, 0 warnings>"
    html = r2pipe.fit(sales().rename({"price": KEY}), "units", KEY, by="store")._repr_html_()
    assert "&lt;/script&gt;" in html
    assert KEY not in html
    assert catchow.plot()._repr_png_().startswith(b"\x89PNG")
