"""The pages in headless Chromium."""

import shutil

import pytest

import genesel
from support.datasets import make_marker_dataset
from support.fixtures import (
    MARKUP_CLASSES,
    create_comparison,
    create_epsvm_run,
    create_linear_run,
    create_prediction,
    create_survival_run,
    create_swarm_run,
    get_parsed_page,
)

sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

RESULT_FACTORIES = {
    "epsvm": create_epsvm_run,
    "linear": create_linear_run,
    "survival": create_survival_run,
    "one sample": lambda: genesel.predict(
        create_linear_run().model, make_marker_dataset(seed=1)[0][:1]
    ),
    "swarm": create_swarm_run,
    "comparison": create_comparison,
    "prediction": lambda: create_prediction(has_labels=False),
    "validation": lambda: create_prediction(has_labels=True),
}
LIST_CLIPPED_TEXTS_SCRIPT = """() => [...document.querySelectorAll("svg text")].filter(text => {
    const a = text.getBoundingClientRect(), b = text.ownerSVGElement.getBoundingClientRect();
    return a.left < b.left || a.right > b.right || a.top < b.top || a.bottom > b.bottom;
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_page(browser, tmp_path):
    """Yield a function that loads HTML, and returns the tab and its logs, errors and requests."""
    tab, events, file = browser.new_page(offline=True), [], tmp_path / "report.html"
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, events.append)
    tab.on("request", lambda request: request.url == file.as_uri() or events.append(request))

    def load_html(html):
        file.write_text(html, encoding="utf-8")
        tab.goto(file.as_uri())
        return tab, events

    yield load_html
    tab.close()


@pytest.mark.parametrize("kind", RESULT_FACTORIES)
def test_page_fits_the_viewport_without_errors_or_requests(open_page, kind):
    tab, events = open_page(get_parsed_page(RESULT_FACTORIES[kind]()).html)
    assert tab.locator("nav a").count() == tab.locator("section").count()
    assert tab.evaluate(LIST_CLIPPED_TEXTS_SCRIPT) == []
    for width in (1280, 400):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert events == []


def test_event_listener_records_requests_and_errors(open_page):
    _, events = open_page("<img src='absent.png'><script>absent()</script>")
    assert {"Request", "Error"} <= {type(event).__name__ for event in events}


def test_panel_table_sorts_numeric_and_text_columns(open_page):
    tab, events = open_page(get_parsed_page(create_epsvm_run()).html)

    def sort_column(heading, column):
        tab.locator("#genes").get_by_role("button", name=heading).click()
        return tab.locator(f"#genes td:nth-child({column})").all_inner_texts()

    ascending = [float(text) for text in sort_column("log2 fold change", 5)]
    assert ascending == sorted(ascending)
    assert [float(text) for text in sort_column("log2 fold change", 5)] == ascending[::-1]
    assert sort_column("Class", 3)[-1].startswith(MARKUP_CLASSES[-1])
    assert events == []
