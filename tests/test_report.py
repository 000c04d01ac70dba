"""The report, in a real browser."""

import csv
import gzip
import os
import re
import shutil

import numpy as np
import polars as pl
import pytest
from helpers import DATA, GAPMINDER, close, need, orange_juice, sales

import r2pipe
from r2pipe.passes.points import MOST_INFLUENTIAL
from r2pipe.report import page as report_page
from r2pipe.report.drawings import MOST_POINTS

KEY, COLUMN = "</script><b>", "<img src=x onerror=alert(1)> $a^$ {}"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
]


@pytest.fixture(scope="module")
def browser():
    need(
        "Chromium", path := shutil.which("chromium") or shutil.which("chromium-browser"), module="playwright"
    )
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


class Reader:
    """Uses a report as a person would."""

    def __init__(self, page):
        self.page = page

    def visit(self, address):
        self.page.goto("about:blank")
        self.page.goto(address)
        self.page.wait_for_selector("body[data-ready]")
        return self

    def text(self, selector):
        return " ".join(self.page.inner_text(selector).split())

    def names(self):
        return self.page.locator("#rows a").all_inner_texts()

    def count(self):
        return int(self.text("#shown").split()[0].replace(",", ""))

    def search(self, words):
        self.page.fill("[name=q]", words)
        return self.names()

    def open(self, words):
        if self.page.is_visible("dialog"):
            self.page.click("#close")
        self.search(words)
        self.page.locator("#rows a").first.click()
        self.page.wait_for_selector("dialog[open]")
        return self.text("#group")

    def plot(self, title, within="#group"):
        """The traces of a plot, once it is drawn."""
        canvas = self.page.locator(within).get_by_role("img", name=title).first
        canvas.scroll_into_view_if_needed()
        canvas.locator(".main-svg").first.wait_for()
        return canvas.evaluate("canvas => canvas.data")

    def download(self):
        with self.page.expect_download() as download:
            self.page.click("#download")
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def on_screen(self, locator):
        """Whether all of an element is in the window, with nothing over it."""
        return locator.evaluate(
            """element => {
                const box = element.getBoundingClientRect();
                const corners = [[box.left + 3, box.top + 3], [box.right - 3, box.bottom - 3]];
                return corners.every(([x, y]) => {
                    const top = document.elementFromPoint(x, y);
                    return top && (element.contains(top) || top === element.parentElement);
                });
            }"""
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens a model's report, or a file, and afterwards checks that it made no request and logged nothing."""
    page, problems = browser.new_page(offline=True), []
    page.set_default_timeout(90_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", lambda request: request.url.startswith(("data:", "file:")) or problems.append(request))

    def open_report(model, *groups):
        if isinstance(path := model, r2pipe.Model):
            model.report(path := tmp_path / "report.html", groups)
        assert path.stat().st_size < 10_000_000
        return Reader(page).visit(path.as_uri())

    yield open_report
    page.close()
    assert problems == []


@pytest.fixture(scope="module")
def longevity():
    return r2pipe.fit(GAPMINDER, "lifeExp", "ln(gdpPercap)", "country", time="year")


@pytest.fixture(scope="module")
def gapminder(longevity, tmp_path_factory):
    longevity.report(path := tmp_path_factory.mktemp("report") / "gapminder.html")
    return path


def sentences_of(text):
    """The sentences of `explain`, less its findings, which the page sets apart."""
    sections = [part for part in text.split("\n\n")[1:] if not part.startswith(("Findings", "Look at"))]
    return [" ".join(each.split()) for part in sections for each in part.split("\n- ")[1:]]


def test_every_group_opens_with_what_explain_says(show, longevity, gapminder):
    reader = show(gapminder)
    opened = reader.page.evaluate(
        """async () => {
            const found = {}, text = (selector) => document.querySelector(selector).innerText;
            document.querySelector("#rows a").click();
            for (let last = ""; ; document.querySelector("#next").click()) {
                while (text("#name") === last) await new Promise((resume) => setTimeout(resume));
                last = text("#name");
                found[text("#name bdi")] = [text("#group"), document.querySelectorAll("#group .plot").length];
                if (document.querySelector("#next").ariaDisabled === "true") return found;
            }
        }"""
    )
    assert sorted(opened) == sorted(longevity.summary["country"])
    assert {plots for _, plots in opened.values()} == {4}
    for country, message in longevity.findings["country", "message"].rows():
        assert message in opened[country][0]
    for country in list(opened)[::20]:
        assert [
            each for each in sentences_of(longevity.explain(country)) if each not in opened[country][0]
        ] == []
    assert [each for each in sentences_of(longevity.explain()) if each not in reader.text("main")] == []


def test_a_small_model_has_all_its_points_as_the_notebook_does(show, longevity, gapminder):
    reader = show(gapminder)
    assert "sample" not in reader.open("japan")
    *_, line, dots = reader.plot("The fit")
    japan = pl.read_csv(GAPMINDER).filter(country="Japan")
    close(sorted(dots["x"]), japan["gdpPercap"].sort(), 2e-3)
    close(sorted(dots["y"]), japan["lifeExp"].sort(), 1e-4)
    close(
        line["y"],
        np.polyval(np.polyfit(japan["gdpPercap"].log(), japan["lifeExp"], 1), np.log(line["x"])),
        1e-3,
    )
    assert list(longevity.plot("Japan").data[2].y) == line["y"]


def test_the_top_answers_three_questions_before_any_plot(show, longevity, gapminder):
    reader = show(gapminder)
    reliable, problem, typical = (
        " ".join(each.split()) for each in reader.page.locator("#answers section").all_inner_texts()
    )
    clear = longevity.coefficients.filter(term="ln(gdpPercap)", verdict="clear").height
    assert re.search(f"{clear or 'None'} of (the )?142 groups ha(s|ve) a clear effect", reliable)
    trending = longevity.findings.filter(code="shared_trend")["country"].n_unique()
    assert re.search(rf"trend, in {trending} of 142 groups\. The cure: .*diff\(\)", problem)
    assert "Each 10% more gdpPercap goes with about 1 more lifeExp" in typical  # 10.7 × ln(1.1)
    assert "shared_trend" not in reader.text("#answers") + reader.text("#counts")
    assert reader.page.locator("#answers .plot, header .plot").count() == 0
    assert {"holdout R²", "leave-one-out R²"} <= set(reader.page.locator("#head button").all_inner_texts())


def test_a_report_without_checks_says_so_and_names_its_settings(show):
    rows = sales(6).filter((pl.col("store") < 2) | (pl.col("week") < 2))
    model = r2pipe.fit(
        rows, "units", "price", "store", where="price < 99", weight="w", time="week", diagnostics=False
    )
    reader = show(model)
    assert "Not checked. 2 of 6 groups have a clear effect" in reader.text("#answers")
    assert "median of only 2 of 6 groups" in reader.text("#answers")
    assert reader.text("#rows").count("not checked") == 2
    assert reader.text("#settings") == "Only rows where price < 99. Rows are weighted by w. The time is week."
    assert "Errors are" in reader.text("#overview")
    assert "Not checked" in reader.open("1")
    assert reader.open("5").startswith("Not fitted (too_few_rows): 2 usable rows")


def test_filters_combine_and_the_address_keeps_them(show, longevity, gapminder):
    reader = show(gapminder)
    page, slopes = reader.page, longevity.coefficients.filter(term="ln(gdpPercap)")
    trending = longevity.findings.filter(code="shared_trend")["country"]
    page.click(".bar[value=shared_trend]")
    assert reader.count() == trending.n_unique()
    assert reader.on_screen(page.locator("#rows a").first)
    page.select_option("[name=verdict]", "suspect")
    page.select_option("[name=status]", "ok")
    page.locator("[name=q]").press_sequentially("IA")
    page.click("#head button[value='estimate of ln(gdpPercap)']")
    page.click("#head button[value='estimate of ln(gdpPercap)']")
    expected = slopes.filter(
        pl.col("country").is_in(trending.implode()), pl.col("country").str.contains("(?i)ia")
    )
    listed = reader.download()
    assert {row["country"] for row in listed} == set(expected["country"])
    close([row["ln(gdpPercap) estimate"] for row in listed], expected["estimate"].sort(descending=True), 5e-3)
    names = reader.names()
    assert names == [row["country"] for row in listed][: len(names)]

    page.locator("#rows a").nth(1).click()
    page.wait_for_selector("dialog[open]")
    shared = page.url
    page.go_back()
    page.wait_for_selector("dialog", state="hidden")
    assert reader.names() == names
    for _ in range(3):  # Two sorts, and one step for the whole name.
        page.go_back()
    assert (page.input_value("[name=q]"), page.input_value("[name=verdict]")) == ("", "suspect")
    reader.visit(shared)
    page.wait_for_selector("dialog[open]")
    assert (reader.text("#name bdi"), reader.names()) == (names[1], names)
    page.click("#close")
    page.select_option("[name=verdict]", "clear")
    assert reader.names() == []
    page.click("#clear")
    assert reader.count() == 142
    assert "not in this report" in reader.visit(gapminder.as_uri() + "#group=%5B&sort=x").text("#shown")


def test_search_ignores_case_accents_order_and_punctuation(show, gapminder):
    reader = show(gapminder)
    for words in ("CÔTE", "ivoire, cote", "d’Ivoire", "divoire"):
        assert reader.search(words) == ["Cote d'Ivoire"]
    assert reader.search("bissau guinea") == ["Guinea-Bissau"]
    assert reader.search("FL") == []


def test_flights_by_three_keys(show, flights):
    model = r2pipe.fit(flights, "arr_delay", "dep_delay", ["carrier", "origin", "dest"])
    reader = show(model)
    assert sorted(reader.search("sfo UA")) == ["UA · EWR · SFO", "UA · JFK · SFO"]
    n = model.summary.filter(carrier="UA", origin="JFK", dest="SFO")["n_obs"].item()
    drawn = int(
        re.search(rf"a sample of ([\d,]+) rows, out of {n:,}", reader.open("UA-JFK-SFO"))[1].replace(",", "")
    )
    assert len(reader.plot("The fit")[-1]["x"]) == drawn > 200
    reader.page.click("#close")
    reader.search("")
    reader.page.select_option("[name=status]", "too_few_rows")
    assert reader.count() == model.summary.filter(fit_status="too_few_rows").height > 0


def test_orange_juice_shows_each_terms_estimate(show):
    terms = ["ln(price)", "deal", "feat"]
    model = r2pipe.fit(orange_juice(), "ln(units)", terms, ["store", "sku"])
    reader = show(model)
    assert reader.page.locator("#head button").all_inner_texts()[:5] == ["store · sku", "verdict", *terms]
    listed = pl.DataFrame(reader.download()).cast({"store": int, "sku": int}).sort("store", "sku")
    for term in terms:
        expected = model.coefficients.filter(term=term)
        close(listed[f"{term} estimate"].replace("", None).cast(float), expected["estimate"], 5e-3)
        assert listed[f"{term} verdict"].to_list() == expected["verdict"].fill_null("").to_list()
    assert "sample" not in reader.open("137 11")
    *_, line, dots = reader.plot("The fit")
    slope = model.coefficients.filter(store=137, sku=11, term="ln(price)")["estimate"].item()
    close([np.polyfit(each["x"], each["y"], 1)[0] for each in (line, dots)], [slope, slope], 5e-3)


def test_one_group(show, catchow):
    reader = show(catchow)
    assert all(each in reader.text("#group") for each in sentences_of(catchow.explain()))
    assert reader.plot("The fit")[2]["x"][::32] == [200, 700]


def test_users_text_stays_text(show):
    keys = [KEY, None, "", "NULL", "=1+1", "-2", ' a,"b"\n']
    rows = sales(7).with_columns(
        pl.col("store").replace_strict(range(7), keys), pl.col("price").alias(COLUMN)
    )
    reader = show(r2pipe.fit(rows.rename({"store": "@store"}), "units", COLUMN, by="@store"))
    assert COLUMN in reader.text("h1")
    assert {KEY, "no value", "empty", "NULL"} < set(reader.names())
    assert sorted(reader.page.locator("#rows .missing").all_inner_texts()) == ["empty", "no value"]
    listed = sorted(row["'@store"] for row in reader.download())
    assert listed == sorted([KEY, "", "", "NULL", "'=1+1", "-2", keys[-1]])
    reader.plot("In sample", "#overview")
    assert COLUMN in reader.open("script")
    assert reader.text("#name bdi") == KEY
    reader.plot("The fit")
    assert reader.page.locator("#group .xtitle").first.text_content() == COLUMN
    assert reader.page.locator("main img, main b:text-is('')").count() == 0


def test_numbers_line_up_and_keep_their_digits(show):
    rows = sales(3).with_columns(y=pl.col("price") * 3 * 10.0 ** pl.col("store") + 1e-5 * pl.col("promo"))
    reader = show(r2pipe.fit(rows, "y", "price", "store"))
    points = reader.page.locator("#rows [class^=is-] .fraction").evaluate_all(
        "all => all.map(each => Math.round(each.getBoundingClientRect().left))"
    )
    assert len(points) == 3
    assert len(set(points)) == 1
    reader.open("0")
    _, _, interval, _, _, p = reader.page.locator("#coefficients tr:last-child td").all_text_contents()
    low, high = map(float, interval.split(" to "))
    assert 2.9999 < low < high < 3.0001
    assert p == "< 0.001"


def test_a_phone_shows_name_with_verdict_and_estimate_with_interval(show, gapminder):
    reader = show(gapminder)
    page = reader.page
    page.set_viewport_size({"width": 390, "height": 800})
    page.evaluate("document.querySelector('#groups').scrollIntoView()")
    first = page.locator("#rows [role=row]").first
    assert all(reader.on_screen(first.locator(part).first) for part in ("a", ".badge", ".number", "small"))
    reader.open("dominican")
    assert reader.on_screen(page.locator("#name bdi"))
    assert reader.on_screen(page.locator("#name .badge"))
    page.evaluate("document.querySelector('#coefficients').scrollIntoView({block: 'center'})")
    assert all(reader.on_screen(page.locator("#coefficients tr:last-child td").nth(i)) for i in range(3))
    reader.plot("The fit")
    assert page.evaluate("Math.max(document.documentElement.scrollWidth, group.scrollWidth)") <= 390


def test_the_keyboard_reaches_everything_and_focus_stays_in_view(show, gapminder):
    reader = show(gapminder)
    page = reader.page
    page.set_viewport_size({"width": 390, "height": 700})
    focused = page.locator(":focus")
    for _ in range(page.locator("main :is(button, input, select):visible").count() + 1):
        page.keyboard.press("Tab")
        assert reader.on_screen(focused), focused.inner_text()
    first = focused.inner_text()
    assert first == reader.names()[0]
    for key in ("End", "PageUp", "PageUp", "ArrowUp", "ArrowDown"):
        page.keyboard.press(key)
        assert reader.on_screen(focused), key
    name = focused.inner_text()
    page.keyboard.press("Enter")
    page.wait_for_selector("dialog[open]")
    assert reader.text("#name bdi") == name != first
    page.keyboard.press("Escape")
    assert focused.inner_text() == name
    assert reader.on_screen(focused)


@pytest.mark.parametrize(
    "arguments",
    [{"by": "kind"}, {"by": "kind", "min_rows": 99}, {"where": "kind = 'perfect'", "diagnostics": False}],
)
def test_awkward_groups_still_open(show, arguments):
    model = r2pipe.fit(DATA / "awkward.csv", "y", "x", **arguments)
    reader = show(model)
    for kind in model.summary["kind"].drop_nulls()[::3] if "by" in arguments else ():
        reader.page.goto(f'{reader.page.url.partition("#")[0]}#group=["{kind}"]')
        reader.page.wait_for_selector(f"#name :text-is('{kind}')")
        assert sentences_of(model.explain(kind))[0] in reader.text("#group")
    assert re.search("Not fitted|Clear|Unclear|Suspect", reader.text("#group"))


def test_a_hundred_thousand_groups_are_all_listed_and_open(show):
    rows = sales(100_000, 8).with_columns(pl.format("store {}", "store").alias("store"))
    model = r2pipe.fit(rows, "units", "price", by="store")
    reader = show(model, "store 77777")
    assert reader.count() == 100_000
    assert "It holds the rows of the first" in reader.text("#groups")
    reader.page.focus("#rows a")
    reader.page.keyboard.press("End")
    assert len(reader.names()) < 40
    assert reader.on_screen(reader.page.locator(":focus"))
    text = reader.open(last := reader.names()[-1])
    assert "rows are left out" in text
    assert all(each in text for each in sentences_of(model.explain(last)))
    close(reader.plot("among all groups")[-1]["x"], model.summary.filter(store=last)["slope"], 5e-3)
    reader.open("77777")
    assert len(reader.plot("The fit")[-1]["x"]) == 8


def test_groups_beyond_the_room_are_left_out_and_that_is_said(show, monkeypatch, tmp_path):
    monkeypatch.setattr(report_page, "MOST_BYTES", 3_500_000)
    names = [os.urandom(30).hex() for _ in range(20_000)]
    rows = sales(20_000, 6).with_columns(store=pl.Series(names).gather(np.repeat(range(20_000), 6)))
    reader = show(r2pipe.fit(rows, "units", "price", by="store", diagnostics=False), names[-1])
    assert (tmp_path / "report.html").stat().st_size <= 3_500_000
    assert f"it lists only the {reader.count():,} of 20,000 groups" in reader.text("#groups")
    assert reader.names()[0] == names[-1]


def test_windows_are_drawn_for_a_group_and_across_groups(show):
    rows = sales(3, 60).with_columns(day=pl.date(2026, 1, 5) + pl.duration(weeks="week"))
    model = r2pipe.fit(
        rows, "ln(units)", "ln(price)", "store", time="day", window="20 weeks", every="10 weeks"
    )
    windows, reader = model.windows.filter(term="ln(price)"), show(model)
    medians = windows.group_by("window_end").agg(pl.col("estimate").median()).sort("window_end")
    close(reader.plot("over time", "#overview")[2]["y"], medians["estimate"])
    assert "Over 5 windows of 20 weeks" in reader.open("2")
    own, traces = windows.filter(store=2), reader.plot("ln(price) over time")
    assert traces[2]["x"] == own["window_end"].cast(str).to_list()
    close([trace["y"] for trace in traces], own["conf_low", "conf_high", "estimate"].to_numpy().T, 1e-3)


def test_own_against_pooled_and_what_changed_since_the_run_before(show, database, tmp_path):
    rows = sales(12).with_columns(y=pl.col("units").log() + 0.03 * pl.col("store") * pl.col("price"))
    moved = rows.with_columns(pl.col("y") + (pl.col("store") == 7) * pl.col("price"))
    for each in (rows.filter(pl.col("store") < 11), moved):
        each.write_parquet(tmp_path / "sales.parquet")
        (model := r2pipe.fit(tmp_path / "sales.parquet", "y", "price", "store", pool=True)).write(
            database, "m"
        )
    reader = show(r2pipe.load(database, "m"))
    assert "more than its errors allow in 1 group and 1 group gained a fit" in reader.text("#changes")
    reader.page.select_option("[name=changed]", "yes")
    assert sorted(reader.names()) == ["11", "7"]
    change = r2pipe.diff(database, "m").filter(store=7, term="price").row(0, named=True)
    assert (
        f"price moved from {change['estimate_before']:.3g} to {change['estimate_after']:.3g}"
        in reader.open("7")
    )
    own = model.coefficients.filter(store=7, term="price")["own_estimate"].item()
    marks = {trace["text"][0]: trace["x"][0] for trace in reader.plot("among all groups") if "text" in trace}
    assert list(marks) == ["the run before", "its own rows", "this group"]
    close(list(marks.values()), [change["estimate_before"], own, change["estimate_after"]], 5e-3)
    assert len(reader.plot("The fit")[-1]["x"]) == 40


def test_a_model_of_each_engine(show, backend):
    rows = sales(2, 5000).with_columns(
        pl.when(pl.col("week") == 777).then(5000.0).otherwise("units").alias("units")
    )
    reader = show(backend.fit(rows, y="units", x="price", by="store"))
    reader.open("1")
    dots = reader.plot("The fit")[-1]
    assert MOST_POINTS <= len(dots["y"]) <= MOST_POINTS + MOST_INFLUENTIAL
    assert [dots["y"][i] for i in dots["selectedpoints"]] == [5000]


def test_a_stored_model_says_why_it_has_no_points(show, cli, tmp_path):
    def report():
        assert cli("report", "m", "--database=w.duckdb", "--output=r.html", "--group=store=1").code == 0
        reader = show(tmp_path / "r.html")
        return reader, [reader.open(store) for store in "01"]

    sales(2).write_csv("sales.csv")
    cli("fit", "sales.csv", "--y=units", "--x=price", "--by=store", "--database=w.duckdb", "--name=m")
    sales(2).with_columns(pl.col("units") + 0.1 * pl.col("store") * pl.col("promo")).write_csv("sales.csv")
    _, texts = report()
    assert [("Residuals by" in text, "rows have changed since" in text) for text in texts] == [
        (True, False),
        (False, True),
    ]
    (tmp_path / "sales.csv").unlink()
    reader, texts = report()
    assert all("cannot be read again. No file" in text and "Residuals by" not in text for text in texts)
    assert len(reader.plot("The fit")[2]["x"]) > 2


def test_a_run_of_format_1(show, database):
    database.write_bytes(gzip.decompress((DATA / "format-1.duckdb.gz").read_bytes()))
    model = r2pipe.load(database, "demand")
    text = show(model).text("main")
    assert "This run is from an earlier r2pipe" in text
    assert [each for each in sentences_of(model.explain()) if each not in text] == []


def test_the_line_ends_where_the_fitted_range_does(catchow):
    _, _, line, dots, *_ = catchow.plot().data
    assert (line.x[0], line.x[-1], len(dots.x)) == (200, 700, 10)
    close(line.y, 292 / 33 + 89 / 1650 * np.asarray(line.x), 5e-4)
    several = r2pipe.fit(sales(), "units", ["price", "promo"], by="store", time="week").plot({"store": 1})
    assert [title.text for title in several.layout.annotations] == [
        "The fit",
        "Residuals by fitted value",
        "Residuals over time",
        "price, among all groups",
        "promo, among all groups",
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"y": "units", "x": ["price", "promo"], "absorb": "season", "weight": "w"},
        {"y": "diff(units)", "x": ["diff(price)", "lag(promo)"], "time": "week"},
        {"y": "units", "x": ["price", "promo"], "pool": True},
        {"y": "units", "x": ["price", "price * promo"], "categorical": "season", "intercept": False},
    ],
    ids=str,
)
def test_the_drawn_residuals_are_those_of_scoring(arguments):
    rows = sales(8, 30)
    model = r2pipe.fit(rows, by="store", **arguments)
    scored = model.residuals(rows.filter(store=3), "flag")["residual"].drop_nulls()
    close(sorted(model.plot(3).data[4].y), scored.sort(), 0, floor=1e-3 * (scored.max() - scored.min()))


def test_notebook_views(catchow):
    assert repr(catchow) == "<r2pipe.Model orders on spend: 1 of 1 group fitted, R² 0.897, 0 warnings>"
    html = r2pipe.fit(sales().rename({"price": KEY}), "units", KEY, by="store")._repr_html_()
    assert "&lt;/script&gt;" in html
    assert KEY not in html
