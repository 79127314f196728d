"""The report of a real run, in Chromium."""

import csv
import html
import re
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
    expect(entry).to_contain_text("later has it too")
    expect(page.locator(".answer").first).to_contain_text("No, stay on 1.19")
    texts = {text.strip() for text in page.locator(".grid .mark").all_inner_texts()}
    assert texts >= {"● baseline", "▲ regressed", "= same", "∅ not measured", "– expected to fail"}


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
    comparisons = {}
    for probe in ("latency", "memory"):
        comparisons |= _table(page, f"{section} >> [data-probe={probe}] [aria-label=Comparisons] table")
    data = page.evaluate("JSON.parse(document.getElementById('data').textContent).pictures")
    charts = [data[int(chart.get_attribute("data-picture"))] for chart in page.locator(f"{section} >> .chart").all()]
    bars = {
        (re.split("[,.]", chart["caption"])[0], row[0]): row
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
    page.locator("details.line[data-model=net] > summary").first.click()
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


def _number(text):
    """A figure as it is written, in the unit of the charts."""
    value, unit = text.split()
    return float(value) * {"µs": 1e-3, "ms": 1, "s": 1e3, "B": 1 / MIB, "KiB": 1 / 1024, "MiB": 1}[unit]


def test_the_numbers_of_each_chart_are_those_of_the_text_and_of_the_findings(run, visit):
    """The bars and ratios of a model's section are in the test above."""
    page, checked = visit(), {"ratios"}
    data = page.evaluate("JSON.parse(document.getElementById('data').textContent).pictures")
    cases = {case["version"]: case for case in run.report["cases"] if case["model"] == "net"}

    def charts(around, kind):
        own = [data[int(one.get_attribute("data-picture"))] for one in page.locator(f"{around} >> .chart").all()]
        own = [
            (one["caption"], [dict(zip(one["columns"], row, strict=True)) for row in one["rows"]])
            for one in own
            if one["kind"] == kind
        ]
        assert own
        checked.add(kind)
        return own

    for caption, rows in charts(".across[data-framework=onnxruntime]", "steps"):
        aspect = next(name for name, title in TITLES.items() if title == caption.partition("\n")[0].lower())
        for row in (row for row in rows if row["version"] != "1.19"):
            found = run.finding(aspect, model=row["label"], baseline="1.19", candidate=row["version"])
            assert row["y"] == pytest.approx(found["ratio"], 1e-4)
            assert row["text"].endswith(words.estimate(found["ratio"], found["interval"]))
    for (_, rows), field in zip(
        charts("details:has(> .advice)", "bars"), ("latency_s", "peak_memory_bytes"), strict=True
    ):
        for row, choice in zip(rows, run.report["choices"], strict=True):
            assert row["value"] == pytest.approx(choice[field] * (1e3 if field == "latency_s" else 1 / MIB), 1e-4)
            assert _number(row["text"]) == pytest.approx(row["value"], 0.01)
    section = "details.line[data-model=net] >> nth=0"
    [(_, rows)] = charts(section, "samples")
    [(_, timeline)] = charts(section, "timeline")
    for version in ("1.19", "later"):
        samples = [row["value"] for row in rows if row["label"] == version]
        assert min(samples) <= cases[version]["latency_s"] * 1e3 <= max(samples)
        ends = [row["y"] for row in timeline if row["label"] == version and row["phase"]]
        assert ends == pytest.approx([one["resident_bytes"] / MIB for one in cases[version]["phases"].values()], abs=3)
    for caption, rows in charts(section, "growth"):
        [limit] = [row["y"] for row in rows if row["label"] is None]
        assert f"dotted {words.size(limit * MIB)} is no leak" in caption
        if cases["1.19"]["leak"]["verdict"] in ("none", "retained") and "inferences: growth of the heap" in caption:
            *_, last = (row for row in rows if row["label"] == "1.19")
            assert last["y"] < 2 * limit  # One snapshot is noisier than the medians that are judged.
            assert limit * MIB / last["x"] == pytest.approx(
                cases["1.19"]["leak"]["detectable_bytes_per_inference"], 0.15
            )
    [(_, rows), *_] = charts(section, "layers")
    pair = page.locator(f"{section} >> .layers summary").first.text_content().removeprefix("Layers, ").split(" → ")
    layers = {
        one["name"]: one for one in run.finding("latency", model="net", baseline=pair[0], candidate=pair[1])["layers"]
    }
    for row in rows:
        layer = layers[row["label"]]
        assert row["value"] == pytest.approx((layer.get("candidate_s", 0) - layer.get("baseline_s", 0)) * 1e3, 1e-4)
    [(_, rows)] = charts("details.line:has([aria-label=Batches])", "points")
    for row in rows:
        [batch] = [one for one in run.case(row["label"], model=SCRIPT)["batches"] if one["size"] == row["x"]]
        assert row["y"] == pytest.approx(batch["peak_memory_bytes"] / MIB, 1e-4)
    assert checked == {chart["kind"] for chart in data}


def test_a_regression_in_memory_opens_on_the_phases_and_an_invalid_model_is_no_fault(run, visit):
    page = visit()
    page.locator(".glance a", has_text="Peak memory of net").first.click()
    group = page.locator(".aspect:has(.finding:target)")
    expect(group.locator(".grown").first).to_be_in_viewport()
    expect(group).to_contain_text("Layers are measured for time only")
    expect(page.locator("h2:text('Expected failures') + ul")).to_contain_text("breaks a rule of ONNX on purpose")
    expect(page.locator("main")).to_contain_text("opencv#23278")
