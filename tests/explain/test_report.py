import shutil

import numpy as np
import pytest
from scipy import sparse

import sojourn as sj
from sojourn.reports import page as pages
from sojourn.reports.page import report_html, write_report

DISCOUNTED = sj.Discounted(0.95)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report from its file. Afterwards, check that it asked for nothing else and that nothing failed."""
    path, requests, faults = tmp_path / "report.html", [], []

    def open_page(explanation, width=1280, **options):
        write_report(explanation, path, title="<script>$x$")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.set_default_timeout(20_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))  # A request that was blocked shows here.
        page.goto(path.as_uri())
        return page

    yield open_page
    assert ({url for url in requests if not url.startswith(("data:", "blob:"))}, faults) == ({path.as_uri()}, [])


def column(page, table, number=1):
    return page.locator(f"#{table} td:nth-child({number})").all_text_contents()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_at_work(visit, machine, width):
    page = visit(sj.explain(machine, DISCOUNTED, start="new", current=sj.Policy.uniform(machine)), width)
    assert page.locator("#decisions li").first.inner_text().startswith("When used: repair")
    assert page.inner_text("#value") == "1167.123"
    assert page.locator("#value").bounding_box()["y"] < 700
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 4

    page.fill("#search", "REPAIR")
    assert column(page, "states") == ["used", "worn"]
    page.fill("#search", "nothing")
    assert page.inner_text("#count") == "Nothing matches."

    assert "stands" in page.inner_text("#outcome")
    page.press("#discount", "Home")
    assert page.inner_text("#discount-shown") == "0"
    assert page.inner_text("#outcome").startswith("The best value is 100. One policy is best from 0 to 0.530299.")
    assert (column(page, "changes"), column(page, "changes", 3)) == (["used", "worn"], ["run", "run"])


def test_names_stay_text(visit, awkward):
    page = visit(sj.explain(awkward, DISCOUNTED, current=sj.Policy.uniform(awkward)), 360)
    assert page.title() == page.inner_text("h1") == "<script>$x$"
    for state in awkward.states:
        page.fill("#search", state)
        assert column(page, "states")[0] == state
    assert page.locator("script").count() == 3
    assert page.locator("main :is(i, td *, b b, img:not([alt]))").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_reads_without_scripts(visit, awkward):
    page = visit(sj.explain(awkward, DISCOUNTED), java_script_enabled=False)
    assert sorted(column(page, "states")) == sorted(awkward.states)
    assert not page.is_visible("#search")


def ring(size):
    states = np.repeat(np.arange(size), 2)
    moves = sparse.csr_array((np.ones(2 * size), (states + np.tile([1, 7], size)) % size, np.arange(2 * size + 1)))
    return sj.MDP.from_pairs(moves, np.random.default_rng(0).random(2 * size), states, ["step", "leap"] * size)


def test_a_large_model_is_searchable_and_summarized(visit):
    page = visit(sj.explain(ring(600), sj.Discounted(0.5)))
    page.fill("#search", "59")
    assert column(page, "states")[0] == "59"
    page.fill("#search", "")
    page.click("#more")
    assert page.inner_text("#count") == "Showing 40 of 600."
    page.press("#discount", "End")
    assert "of which these 8 matter most" in page.inner_text("#outcome")


def test_rows_that_do_not_fit_are_counted(monkeypatch):
    monkeypatch.setattr(pages, "_MOST_TABLE_BYTES", 500)
    assert "The states that matter most" in report_html(sj.explain(ring(60), sj.FiniteHorizon(1)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("workday --discount 0.9", "The expected total reward, discounted by 0.9 a step, from Teach."),
        ("recycling-robot --average", "The highest long-run reward per step"),
        ("recycling-robot --total", 'id="value">inf<'),
        ("recycling-robot --reach low --within 3", 'id="value">0.488<'),
        ("gridworld --steps 3 --minimize", "The lowest expected reward over 3 steps"),
        ("golf --total", "What to do where"),
    ],
)
def test_every_criterion(cli, tmp_path, arguments, words):
    assert cli("report", *arguments.split(), "-o", tmp_path / "report.html").status == 0
    assert words in (tmp_path / "report.html").read_text("utf-8")


def test_only_a_page_is_overwritten(cli, tmp_path):
    (table := tmp_path / "sales.csv").write_text("precious")
    assert "must end in .html" in cli("report", "workday", "--average", "-o", table).errors
    assert table.read_text() == "precious"
