"""The pages in a real browser."""

import os
import shutil
from urllib.parse import unquote

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from shapeproof import reports

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver on PATH"
)


class Page:
    def __init__(self, browser, folder, width=1280, scheme="light"):
        self.browser = browser
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.get(next(folder.glob("*.html")).as_uri())

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def evaluate(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def texts(self, selector):
        """The text of each such element that can be seen."""
        found = f"[...document.querySelectorAll({selector!r})].filter(x => x.checkVisibility())"
        return [" ".join(text.split()) for text in self.evaluate(f"{found}.map(x => x.innerText)")]

    def open_everything(self):
        self.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    flags = ["headless", "disable-gpu", "disable-quic", "disable-component-update"]
    # No name resolves, so neither a page nor the browser itself can reach a network.
    flags += ["no-proxy-server", "host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def visit(browser, written):
    yield lambda name, **view: Page(browser, written[name], **view)
    # The page's policy forbids loading anything, so an attempt is logged here, like any error.
    assert browser.get_log("browser") == []


def test_it_opens_on_the_verdict_and_the_failures(visit):
    page = visit("failing")
    assert page.texts("h1, h2") == ["✕ 1 of 4 operators refuted", "Failures 2", "Operators"]
    assert page.texts(".failure .badge") == ["✕ refuted", "? unknown"]
    assert "input 0: 0.0, -0.0, 1.5, inf, 2j" in page.texts(".failure pre")[0]
    assert page.texts(".sides h4") == ["Rule", "Kernel", "Reference"]
    assert len({page[f".sides > :nth-child({n})"].location["y"] for n in (1, 2, 3)}) == 1
    assert page.texts(".tensor tr:last-child td") == ["", "", "", "", "", "∅"]
    assert page.texts("footer span") == ["profile quick", "seed 7", "z3 5.5"]
    assert page.texts(".copyable pre")[1] == "verify-ops replay 'my replays/tile.json'"

    page.browser.set_permissions("clipboard-read", "granted")
    page[".copyable button"].click()
    assert page.evaluate("navigator.clipboard.readText()") == "check('tile', reps=[1, 2])"


def test_the_matrix_can_be_searched_filtered_and_opened(visit):
    page = visit("failing")
    assert page.texts(".matrix > thead th")[1:] == [
        "in-bounds",
        "no-overflow",
        "schedule",
        "laws",
        "fuzz",
    ]
    assert page.texts("[data-text=tile] > tr > td") == [
        "✓ proved, any rank",
        "",
        "– skipped",  # noqa: RUF001
        "✓ proved, rank <= 4",
        "✕ refuted",
    ]
    page["[type=search]"].send_keys(" T\n")
    assert page.texts(".matrix summary") == ["● take , passed cached", "✕ tile , refuted"]
    page["label:has([value=refuted])"].click()
    assert page.texts(".matrix summary, output") == ["1 of 4", "✕ tile , refuted"]


def test_an_operator_opens_to_its_details(visit):
    page = visit("passing")
    assert page.texts(".details") == []
    page[".matrix summary"].click()
    (text,) = page.texts(".details")
    for part in [
        "→ float32[2*A, B*R]",
        "Requirements R >= 0",
        "Checked at run time index < A",
        "count kept rank <= 4; up to 3 inputs",
        "Only fuzzed ● passed fuzz rank <= 4 · 200 cases",
        "Ranks 0 5 2 195",
        "out[i] = x[i % A]",
    ]:
        assert part in text


def test_an_audit_and_a_mutation_run(visit, written):
    page = visit("audit")
    assert page.texts("#failures summary") == ["✕ refuted Tile crash meta, as tile"]
    assert page.texts("#accepted summary") == ["! accepted roll hang no end"]
    assert page.texts("#fixed li") == ["flip-crash"]
    assert page.texts("#conventions td") == ["it wraps negative axes", "flip, roll"]
    assert page.texts(".sides h4") == ["Rule", "Framework", "Reference"]
    assert page.texts(".matrix > thead th") == ["Operator", "eager", "meta"]
    assert page.texts("[data-text=roll] > tr > td") == ["● passed, 9 cases", "! accepted"]
    link = page["#failures a"].get_property("pathname")
    assert unquote(link) == str(written["audit"] / "scripts/a #1.py")
    page = visit("mutation")
    assert page.texts("h1") == ["! 2 of 3 mutants killed (66.6%)"]
    page["label:has([value=survived])"].click()
    assert page.texts("[data-tag]") == ["! survived flip min to max mine.py:9"]


def test_the_model_page_can_be_searched(visit):
    page = visit("model")
    assert page.texts("#constraints td") == ["H % 8 == 0", "split"]
    assert page.texts("#unknowns td") == ["values", "0 <= u0 <= batch_size*H", "find"]
    page["[type=search]"].send_keys("maxpool // 4")
    assert page.texts("[data-tag]") == ["pooled float32[batch size, (H + 3) // 4] MaxPool pool1"]


def test_a_search_reaches_the_tensors_that_a_long_page_leaves_out(browser, tmp_path):
    tensors = [reports.ModelTensor(f"t{index}", "bool", []) for index in range(2001)]
    reports.write_model_report(reports.ModelReport("long", tensors), tmp_path)
    page = Page(browser, tmp_path)
    assert page.texts("output, tr:last-child th[scope]") == [
        "The first 2000 of 2001. Search to see the others."
    ]
    page["[type=search]"].send_keys("t2000")
    assert page.texts("[data-tag]") == ["t2000 bool[]"]


@pytest.mark.parametrize("name", ["awkward", "awkward model"])
def test_text_stays_text_and_fits_a_phone(name, visit, awkward_as_shown):
    page = visit(name, width=360)
    page.open_everything()
    assert awkward_as_shown in page.texts("header")[0]
    # Each string holds `<b>c</b>`, which would show as an element.
    assert "c" not in page.texts("b")
    assert page.evaluate("document.scripts.length") == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_light_and_dark(visit):
    colours = [
        visit("interrupted", scheme=scheme)["body"].value_of_css_property("background-color")
        for scheme in ("light", "dark")
    ]
    assert colours == ["rgba(255, 255, 255, 1)", "rgba(17, 21, 27, 1)"]
