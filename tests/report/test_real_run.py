"""The report of a real run, in Chromium."""

import csv
import html
from itertools import product

import onnx
import pytest
from playwright.sync_api import expect

from inferdiff import words
from inferdiff.probes.registry import TITLES
from support import networks
from support.reports import FIELDS, MIB
from support.workdir import planted

SCRIPT, FORMULA, SHELL = "<script>alert(1)</script>", "=1+1", "a; touch x"


@pytest.fixture(scope="module")
def run(shared_work):
    onnx.save(networks.tiny(["n", 4]), shared_work / "$(touch x).onnx")
    models = {
        "net": {"path": networks.convolutions(3), "probes": ["outputs", "memory", "latency", "leak", "layers"]},
        SCRIPT: {"path": "$(touch x).onnx", "batches": [1, 2], "frameworks": ["onnxruntime"]},
        "plain": {"path": "$(touch x).onnx", "frameworks": ["onnxruntime"]},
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


@pytest.fixture
def visit(run, open_page):
    return lambda **options: open_page(run / "reports/report.html", **options)


def test_every_kind_of_chart_is_drawn_with_marks_and_fits_a_phone(visit, unfold):
    page = unfold(visit(viewport={"width": 390, "height": 800}))
    data = page.evaluate("JSON.parse(document.getElementById('data').textContent)")
    assert {picture["kind"] for picture in data["pictures"]} == set(data["specs"]) - {"trend"}  # needs a history
    assert page.locator(".chart:has(.role-mark > *)").count() == len(data["pictures"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate("[...document.links].filter(link => !document.getElementById(link.hash.slice(1))).length") == 0


def test_one_cause_is_one_entry_and_states_differ_in_words(visit):
    page = visit(java_script_enabled=False)
    entry = page.locator("ol.causes li", has_text="net on ONNX Runtime").filter(has_text="peak memory")
    expect(entry).to_contain_text("1.19 → </script>: peak memory rose")
    expect(entry).to_contain_text("Still in later")
    expect(page.locator(".answer").first).to_contain_text("Stay on 1.19")
    texts = {text.strip() for text in page.locator(".grid .mark").all_inner_texts()}
    assert texts >= {"● baseline", "▲ regressed", "= same", "∅ not measured", "✕ does not run"}


def test_provenance_has_the_releases_and_the_settings_in_effect(visit):
    text = visit(java_script_enabled=False).locator("#provenance ~ details").all_text_contents()
    environments, models, settings = text
    assert "1.19.2" in environments
    assert "env.PLANT = " in environments
    assert "batches = 1, 2" in models
    assert "latency_p99, cpu_time" in settings


def _table(page, selector):
    """By its first cell, each row as a map from the column's title."""
    head, *rows = page.locator(selector).evaluate(
        "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return {row[0]: dict(zip(head, row, strict=True)) for row in rows}


def test_the_page_the_summary_the_csv_and_the_charts_agree_on_every_figure(run, visit):
    page, section = visit(), "details.line[data-model=net] >> nth=0"
    with (run / "reports/measurements.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["model"], row["framework"]) == ("net", "onnxruntime")]
    figures = _table(page, f"{section} >> [aria-label=Figures] table")
    comparisons = _table(page, f"{section} >> [aria-label=Comparisons] table")
    data = page.evaluate("JSON.parse(document.getElementById('data').textContent).pictures")
    charts = [data[int(chart.get_attribute("data-picture"))] for chart in page.locator(f"{section} >> .chart").all()]
    bars = {
        (chart["caption"].split(",")[0], row[0]): row
        for chart in charts
        if chart["kind"] == "bars"
        for row in chart["rows"]
    }
    text = {}
    for row, (aspect, field) in product(rows, FIELDS.items()):
        assert (row[field] and float(row[field])) == (run.case(row["version"], model="net")[field] or "")
        if row[field]:
            name = TITLES[aspect].removesuffix(" latency")
            title = name if name == "p99" else name[0].upper() + name[1:]
            written, scale = (words.size, 1 / MIB) if "memory" in aspect else (words.duration, 1e3)
            text[row["version"], aspect] = written(float(row[field]))
            assert figures[row["version"]][title] == text[row["version"], aspect]
            if aspect in ("latency", "peak_memory"):
                _, value, *_, tooltip = bars[title, row["version"]]
                assert (value, tooltip) == (
                    pytest.approx(float(row[field]) * scale, 1e-4),
                    text[row["version"], aspect],
                )
    ratios = {row[0]: row[1] for chart in charts if chart["kind"] == "ratios" for row in chart["rows"]}
    findings = [
        found
        for found in run.report["findings"]
        if found["model"] == "net" and found["aspect"] in FIELDS and found["ratio"]
    ]
    assert len(findings) >= 12
    for finding in findings:
        baseline, candidate, aspect = finding["baseline"], finding["candidate"], finding["aspect"]
        estimate = words.estimate(finding["ratio"], finding["interval"])
        assert f"{text[baseline, aspect]} → {text[candidate, aspect]}, {estimate}" in finding["summary"]
        assert estimate in comparisons[TITLES[aspect]][f"{baseline} → {candidate}"]
        if (aspect, baseline) == ("latency", "1.19"):
            drawn = ratios.get(candidate) or ratios[f"{candidate} (uncertain)"]
            assert drawn == pytest.approx(finding["ratio"], 1e-4)
    regressed = run.finding("peak_memory", model="net", candidate="</script>")
    summary = html.unescape((run / "reports/summary.md").read_text())  # it may have room for only one of the two
    assert (
        regressed["summary"] in summary
        or run.finding("peak_memory", model=SCRIPT, candidate="</script>")["summary"] in summary
    )


def test_the_table_of_layers_sorts_by_value(visit):
    page = visit()
    page.locator("details.line > summary").first.click()
    table = page.locator("table[data-sortable]").first
    for descending in (True, False):
        table.locator("thead button").nth(2).click()
        values = [float(cell.get_attribute("data-value")) for cell in table.locator("tbody td:nth-child(3)").all()]
        assert len(set(values)) > 2
        assert values == sorted(values, reverse=descending)


def test_names_stay_text_in_the_page_the_csv_the_markdown_and_the_shell(run, visit):
    assert SCRIPT in visit().locator(".grid tbody th").all_inner_texts()
    with (run / "reports/measurements.csv").open() as file:
        assert {row["model"] for row in csv.DictReader(file)} == {"net", "plain", SCRIPT, "'" + FORMULA, SHELL}
    markdown = (run / "reports/summary.md").read_text()
    assert "<script" not in markdown
    assert SCRIPT in html.unescape(markdown)
    assert not (run / "x").exists()
