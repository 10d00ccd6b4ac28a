import shutil

import polars as pl
import pytest

import tan_pipelines as tan
from tests.support import chained, churn, cli, missing, write_partitions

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
    cli(
        "report",
        "--model",
        tmp_path / "m",
        "--out",
        tmp_path / "r.html",
        "--scores",
        tmp_path / "s",
    )
    page = opened(browser, tmp_path / "r.html")
    assert page.locator("h3", has_text=MARKUP).count() == 1 and page.locator("img, i").count() == 0
    assert page.locator("svg text", has_text=MARKUP).count() >= 2
    assert page.locator(".chart").count() == 8 + 6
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
    assert ("There are none" in opened(browser, tmp_path / "r.html").inner_text("body")) == (
        options.get("kind") == "nb"
    )
