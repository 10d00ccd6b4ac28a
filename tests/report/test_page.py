import shutil
import subprocess

import polars as pl
import pytest

import tan_pipelines as tan
from tests.report import cases
from tests.support import chained, churn, missing, write_partitions

MARKUP = '<img src=x onerror="alert(1)"><b>价格'
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


def opened(browser, file):
    page, problems = browser.new_page(offline=True), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", problems.append)
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url),
    )
    page.goto(file.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    page.wait_for_function(
        "() => [...document.querySelectorAll('.chart')].every(c => c.querySelector('svg'))"
    )
    assert problems == []
    return page


def test_the_report_works_offline_and_shows_markup_as_text(browser, tmp_path):
    frame = (
        churn()
        .rename({"plan": MARKUP})
        .with_columns(pl.col("churned").replace("yes", "</script><i>"))
    )
    source = write_partitions(tmp_path / "in", {1: frame[:700], 2: frame[700:]})
    tan.train(source, "churned", tmp_path / "m", holdout=0.3)
    tan.score(source, tmp_path / "m", tmp_path / "s")
    page = opened(browser, cases.write(tmp_path, "--scores", tmp_path / "s"))
    assert page.locator("h3", has_text=MARKUP).count() == 1 and page.locator("img, i").count() == 0
    assert page.locator("#importance td", has_text=MARKUP).count() == 1
    assert page.locator("svg text", has_text="<img src").count() >= 1
    assert "</script><i>" in page.inner_text(".lead")
    assert "<img" not in tan.load(tmp_path / "m")._repr_html_()


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "nb"},
        {"kind": "grown"},
        {"kind": "aode", "estimator": "laplace"},
        {"kind": "multinet", "estimator": "laplace"},
        {"text": "a0"},
    ],
    ids=str,
)
def test_every_kind_has_a_report(browser, options, tmp_path):
    model = tan.fit(chained()["a0", "y"] if "text" in options else chained(), "y", **options)
    model.report(
        tmp_path / "r.html", None if options.get("kind") == "nb" else chained(seed=0)[:200]
    )
    text = opened(browser, tmp_path / "r.html").inner_text("body")
    assert ("has not been measured" in text) == (options.get("kind") == "nb")


# Whatever lies outside the window, or outside its chart, and cannot be scrolled to.
CUT_OFF = """(mayScroll) => {
  const cut = [];
  for (const element of document.querySelectorAll("body :is(h1, h2, h3, p, td, th, .chart)")) {
    const box = element.getBoundingClientRect();
    const canScroll = mayScroll && element.closest(".scroll");
    const spills = box.right > innerWidth + 1 || element.scrollWidth > element.clientWidth + 1;
    if (spills && !canScroll) cut.push(element.textContent.slice(0, 60));
  }
  for (const text of document.querySelectorAll(".chart svg text")) {
    const box = text.getBoundingClientRect();
    const frame = text.closest(".chart").getBoundingClientRect();
    const gaps = [box.left - frame.left, frame.right - box.right, frame.bottom - box.bottom];
    if (box.width && Math.min(...gaps) < -1) cut.push(text.textContent);
  }
  if (document.documentElement.scrollWidth > innerWidth) cut.push("the page");
  return cut;
}"""
A4_PIXELS = {"width": 703, "height": 1032}  # within the page's margins


@pytest.fixture(scope="module")
def page_of(browser, tmp_path_factory):
    pages = {}

    def page_of(case):
        if case not in pages:
            pages[case] = opened(browser, getattr(cases, case)(tmp_path_factory.mktemp(case)))
        return pages[case]

    return page_of


@pytest.mark.parametrize("case", ["rare_fraud", "many_classes", "long_names", "in_production"])
def test_nothing_is_cut_off_on_a_desktop_a_phone_or_paper(page_of, case):
    page = page_of(case)
    for width, may_scroll in ((390, True), (1280, False)):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CUT_OFF, may_scroll) == []
    page.emulate_media(media="print")
    page.set_viewport_size(A4_PIXELS)
    assert page.evaluate(CUT_OFF, False) == []
    charts = page.evaluate(
        """[...document.querySelectorAll(".chart")].map(
          (chart) => [chart.offsetHeight, getComputedStyle(chart.parentElement).breakInside])"""
    )
    page.emulate_media(media="null")
    assert charts and all(
        height < A4_PIXELS["height"] and splitting == "avoid" for height, splitting in charts
    )


def test_a_model_that_catches_no_fraud_says_so_first(page_of):
    page = page_of("rare_fraud")
    assert page.inner_text(".lead").startswith("The model finds 0 of the 21 rows where fraud is")
    assert "always answering “no” would be right on 97.7%" in page.inner_text(".lead")
    assert "no better than always answering" in " ".join(page.locator(".warning").all_inner_texts())
    assert page.locator(".cards div").count() == page.locator(".cards .baseline").count() == 10
    facts = page.inner_text(".facts")
    assert "passed" not in facts and "held out" not in facts
    for fact in ("913 labelled rows", "amount > 1", "threshold of 0.5", "None were set", "Prior"):
        assert fact in facts
    first = cases.frauds(913, 21, 1).row(0, named=True)
    assert f"payment = {first['payment']}" in page.inner_text("#row")
    assert f"amount {first['amount']}" in page.inner_text("#row")


def test_each_of_19_classes_is_named_in_full(page_of):
    page = page_of("many_classes")
    names = page.locator("#classes td:first-child").all_inner_texts()
    assert names == [f"diaporthe-pod-and-stem-blight-of-kind-{k:02}" for k in range(19)]
    rows = sum(int(text or 0) for text in page.locator(".matrix td.n").all_inner_texts())
    assert f"{rows:,} rows held out" in page.inner_text(".facts")
    assert "the rarest class" in page.inner_text(".lead")


def test_long_names_and_text_columns_are_ranked_in_full(page_of):
    page = page_of("long_names")
    ranked = page.locator("#importance td.name").all_inner_texts()
    assert ranked[0] == "note" and {cases.LONG, cases.CHINESE} < set(ranked)
    token, _, in_class, in_others = page.locator(".tokens td").all_inner_texts()[:4]
    assert (token, in_others) == ("fine", "0") and 700 < int(in_class) < 900
    assert "min_auc passed" in page.inner_text(".facts")


def test_drift_names_the_partition_and_column_among_many(page_of):
    page = page_of("in_production")
    assert f"of spend in {cases.SHIFTED_DAY}" in page.inner_text(".warning")
    assert page.locator("#drift td:first-child", has_text="year=").count() == cases.DAYS
    ticks = page.locator("#drift .xtick text").all_text_contents()
    assert len(set(ticks)) == len(ticks) > 5 and "2026/08/18" in ticks


def test_the_monitors_results_are_shown_over_time(page_of):
    page = page_of("in_production")
    points = page.evaluate("document.querySelector('#monitor .chart').data[0].y")
    newest = page.locator("#monitor td").all_inner_texts()[:7]
    assert len(points) == cases.DAYS and newest[0] == "year=2026/month=08/day=18"
    assert newest[5] == f"{points[-1]:.3f}" and f"AUC {newest[5]}" in page.inner_text(".facts")


def test_printing_unfolds_everything(page_of, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    page = page_of("in_production")
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = false)")
    page.pdf(path=tmp_path / "r.pdf", prefer_css_page_size=True)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "r.pdf", "-"], text=True)
    assert "".join(text.split()).count("year=2026/month=") >= 2 * cases.DAYS
