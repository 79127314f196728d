"""The report of a real run, in Chromium."""

import csv
import html

import onnx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from support import networks
from support.workdir import planted

SCRIPT, FORMULA, SHELL = "<script>alert(1)</script>", "=1+1", "a; touch x"


@pytest.fixture(scope="module")
def run(shared_work):
    onnx.save(networks.tiny(["n", 4]), shared_work / "$(touch x).onnx")
    models = {
        "net": {"path": networks.convolutions(3), "probes": ["outputs", "memory", "latency", "leak", "layers"]},
        SCRIPT: {"path": "$(touch x).onnx", "batches": [1, 2], "frameworks": ["onnxruntime"]},
        FORMULA: {"builtin": "prelu_flat", "frameworks": ["onnxruntime"]},
        SHELL: {"path": "$(touch x).onnx", "targets": ["cuda"]},
    }
    shared_work.env["CUDA_VISIBLE_DEVICES"] = ""
    return shared_work.configure(
        frameworks={
            "onnxruntime": ["1.19", planted("</script>", "hold=60"), planted("later", "hold=60")],
            "opencv": ["4.8"],
        },
        models=models,
        probes=["outputs"],
        timing={"budget_s": 7},
        leak={"budget_s": 2},
    ).snakemake()


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


@pytest.fixture
def visit(run, browser):
    contexts, trouble = [], []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url.endswith("report.html") or trouble.append(request.url))
        for event in ("pageerror", "dialog"):
            page.on(event, lambda problem: trouble.append(problem))
        page.goto((run / "reports/report.html").as_uri())
        if options.get("java_script_enabled", True):
            expect(page.locator(".chart:not(:has(svg))")).to_have_count(0, timeout=60_000)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


def test_every_kind_of_chart_is_drawn_with_marks(visit):
    page = visit()
    kinds = page.evaluate("JSON.parse(document.getElementById('data').textContent)")
    assert {one["kind"] for one in kinds["pictures"]} >= set(kinds["specs"]) - {"ratios"}
    assert page.locator(".chart:has(.role-mark > *)").count() == len(kinds["pictures"])


def test_one_cause_is_one_entry_and_reads_without_javascript(visit):
    page = visit(java_script_enabled=False)
    entry = page.locator("ol.causes li", has_text="peak memory")
    expect(entry).to_contain_text("1.19 → </script>: peak memory rose")
    expect(entry).to_contain_text("Still in later")
    expect(page.locator(".answer").first).to_contain_text("Stay on 1.19")


def test_every_link_leads_somewhere_and_a_cell_to_its_evidence(visit):
    page = visit()
    assert page.evaluate("[...document.links].filter(link => !document.getElementById(link.hash.slice(1))).length") == 0
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = false)")
    page.locator(".grid a:has(.regressed)").first.click()
    expect(page.locator("tr:target")).to_be_in_viewport()


def test_states_differ_in_words_and_not_only_in_colour(visit):
    texts = {text.strip() for text in visit().locator(".grid .mark").all_inner_texts()}
    assert texts >= {"● baseline", "▲ regressed", "= same", "∅ not measured", "✕ does not run"}


def test_the_filter_hides_rows_and_sections(visit):
    page = visit()
    page.fill("#filter", "=1")
    expect(page.locator(".grid tbody tr:visible")).to_have_count(1)
    page.fill("#filter", "")
    page.check("#only-regressed")
    expect(page.locator("details.line:visible")).to_have_count(1)


def test_the_table_of_layers_sorts_by_value(visit):
    table = visit().locator("table[data-sortable]").first
    for descending in (True, False):
        table.locator("thead button").nth(2).click()
        values = [float(cell.get_attribute("data-value")) for cell in table.locator("tbody td:nth-child(3)").all()]
        assert len(set(values)) > 2
        assert values == sorted(values, reverse=descending)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_has_no_sideways_scroll_and_axe_finds_nothing_serious(visit, scheme):
    page = visit(viewport={"width": 390, "height": 800}, color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    violations = Axe().run(page).response["violations"]
    assert [
        (one["id"], one["nodes"][0]["html"]) for one in violations if one["impact"] in ("serious", "critical")
    ] == []


def test_names_stay_text_in_the_page_the_csv_the_markdown_and_the_shell(run, visit):
    assert SCRIPT in visit().locator(".grid tbody th").all_inner_texts()
    with (run / "reports/measurements.csv").open() as file:
        assert {row["model"] for row in csv.DictReader(file)} == {"net", SCRIPT, "'" + FORMULA, SHELL}
    markdown = (run / "reports/summary.md").read_text()
    assert "<script" not in markdown
    assert SCRIPT in html.unescape(markdown)
    assert not (run / "x").exists()
