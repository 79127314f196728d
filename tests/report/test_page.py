"""Reports built from stated figures, in Chromium."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from inferdiff.records.explanation import Workaround
from support.reports import Report, many_regressions, of_a_hunt, of_every_kind, on_a_gpu

PHONE = {"viewport": {"width": 390, "height": 800}}


def slower_in_between():
    report = Report("1.10", "1.19", "1.23", "1.32").add(latency_s=[0.02, 0.01, 0.02, 0.02])
    off = Workaround("arena", False, "arena = 0", 1, "It cures it.", {}, None, None)
    return report.change("latency", {"baseline": "1.19"}, workarounds=[off])


REPORTS = {
    "kinds": of_every_kind,
    "gpu": on_a_gpu,
    "many": many_regressions,
    "hunt": of_a_hunt,
    "empty_hunt": lambda: of_a_hunt(found=False),
    "outputs": lambda: Report().add(usual={}),
    "undecided": lambda: Report().add().change("latency", what="too noisy", verdict="inconclusive", command="more"),
    "slower": slower_in_between,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, make in REPORTS.items():
        (folder / f"{name}.html").write_text(make().page())
    (folder / "elsewhere.html").write_text("<p>Another page")
    return folder


@pytest.fixture
def visit(folder, open_page):
    return lambda name, **options: open_page(folder / f"{name}.html", **options)


def pictures(page, section, kind):
    data = page.evaluate("JSON.parse(document.getElementById('data').textContent).pictures")
    own = [data[int(chart.get_attribute("data-picture"))] for chart in section.locator(".chart").all()]
    return [
        [dict(zip(chart["columns"], row, strict=True)) for row in chart["rows"]]
        for chart in own
        if chart["kind"] == kind
    ]


def test_the_first_screen_answers_for_each_version_and_reads_without_javascript(visit):
    page = visit("kinds", java_script_enabled=False)
    expect(page.locator(".from .start")).to_have_text(["From 1.10", "From 1.19"])
    expect(page.locator(".from .headline")).to_have_text(["▲ No, stay below latest (1.32.0)", "▲ No, stay on 1.19"])
    expect(page.locator("#gate")).to_contain_text("exit code 1")
    expect(page.locator(".grid thead th").last).to_have_text("latest (1.32.0)")
    entry = page.locator("ol.causes li", has_text="net on")
    expect(entry).to_contain_text("It begins in 1.27.0")
    expect(entry).not_to_contain_text("inferdiff bisect")
    for told in ("long.npz", "step 7", "p99 latency 8.49×", "net_int8 against net", "matches no regression"):
        assert told in page.locator("main").inner_text()


def test_green_is_only_for_a_yes_that_was_checked_and_decided(visit):
    for name, told in (("outputs", "Not checked: leak, peak memory and latency."), ("undecided", "exit code 3")):
        page = visit(name, java_script_enabled=False)
        expect(page.locator(".from.yes")).to_have_count(0)
        expect(page.locator("main")).to_contain_text(told)
        expect(page.locator("main")).not_to_contain_text("No regression")


def test_a_figure_that_would_mislead_is_explained_or_left_out(visit, unfold):
    page = unfold(visit("kinds"))
    net, noisy = page.locator("[data-model=net]"), page.locator("[data-model=noisy]")
    expect(net.locator("td", has_text="1.44×").first).to_have_text(
        "= same1.44× (between 1.44× and 1.45×)within the tolerance of 10 ms"
    )
    expect(net).to_contain_text("no leak; a fixed 33 MiB stays after unloading")
    expect(noisy.locator("td", has_text="0.96×")).to_contain_text("no worse")
    expect(noisy.locator("td", has_text="0.73×")).to_have_text("? inconclusiveabout 0.73×")
    expect(net.get_by_label("Leaks")).to_contain_text("7 KiBover 40 shapes")
    expect(noisy.get_by_label("Outputs")).to_contain_text("by rounding0.250.0010.27")
    expect(page.locator("[data-model=decoder]").get_by_label("Outputs")).to_contain_text("long.npzstep 7valuesrow 4")
    [[wide, narrow]] = pictures(page, noisy, "ratios")
    assert (wide["label"], wide["low"], wide["high"]) == ("1.19 (uncertain)", None, None)
    assert (narrow["low"], narrow["high"]) == (0.9, 1.03)


def test_layers_start_with_the_findings_own_pair_and_the_largest_real_change(visit):
    page = visit("kinds")
    page.locator("ol.causes li", has_text="net on").get_by_role("link").click()
    page.locator(".finding:target").get_by_role("link").click()
    own = page.locator(".layers").first
    expect(own.locator("summary")).to_have_text("Layers, 1.19 → latest")
    expect(own.locator("summary")).to_be_in_viewport()
    expect(own.locator("table").first.locator("td:nth-child(2)")).to_contain_text(["−10.0 ms", "+1.00 ms", "+2.00 ms"])
    [bars] = pictures(page, own, "layers")
    assert [bar["change"] for bar in bars] == ["faster", "slower", *["noise"] * 4]
    expect(own.locator(".role-mark path")).to_have_count(6, timeout=30_000)
    fills = [bar.get_attribute("fill") for bar in own.locator(".role-mark path").all()]
    assert len(set(fills)) == 3 == len(set(fills[:3]))


def test_a_gpu_a_sweep_and_an_accepted_regression_are_shown(visit, unfold):
    page = unfold(visit("gpu"))
    expect(page.locator("ol.causes .tag")).to_have_text(["fails the run", "accepted: the new kernel is deterministic"])
    expect(page.locator(".grid tr", has_text="cuda").locator(".mark")).to_contain_text(
        ["not measured", "baseline", "regressed"]
    )
    section = page.locator("details.line", has_text="cuda")
    for told in ("2570 MiB", "NVIDIA A100, TF32", "Failed to allocate memory", "GPU memory against batch size"):
        expect(section).to_contain_text(told)
    assert section.locator(".chart:has(.role-mark > *)").count() == section.locator(".chart").count() == 5


def test_evidence_opens_under_the_models_name_on_a_phone_that_has_a_way_up(visit):
    page = visit("kinds", **PHONE)
    assert page.evaluate("document.documentElement.scrollHeight") < 5000
    page.locator("ol.causes li", has_text="net on").get_by_role("link").click()
    name, finding = page.locator("[data-model=net] > summary"), page.locator(".finding:target")
    expect(name).to_be_in_viewport(ratio=1)
    expect(finding).to_be_in_viewport()
    assert name.bounding_box()["y"] + name.bounding_box()["height"] <= finding.bounding_box()["y"]
    table = page.locator(".layers .scroll").first
    table.scroll_into_view_if_needed()
    assert table.evaluate("table => { table.scrollLeft = 999; return table.scrollLeft }") > 0
    expect(table.locator("tbody th").first).to_be_in_viewport(ratio=0.95)
    page.get_by_role("link", name="Top").first.click()
    expect(page.locator("h1")).to_be_in_viewport()


def test_sixty_regressions_fold_away_and_the_filter_outlives_links_and_back(visit, folder):
    page = visit("many")
    expect(page.locator("ol.causes li:visible")).to_have_count(8)
    page.check("#only-regressed")
    expect(page.locator("#shown")).to_have_text("60 of 61 shown")
    for _ in range(2):  # the second time, the address already names the link's target
        page.fill("#filter", "")
        page.fill("#filter", "model_0")
        expect(page.locator("details.line:visible")).to_have_count(10)
        page.locator("ol.causes a").first.click()
        expect(page.locator("[data-model=model_59] .finding:target")).to_be_in_viewport()
    page.go_back()
    page.goto((folder / "elsewhere.html").as_uri())
    page.go_back()
    expect(page.locator("#filter")).to_have_value("model_0")
    expect(page.locator(".grid tbody tr:visible")).to_have_count(10)


@pytest.mark.parametrize(("name", "scheme"), [("kinds", "dark"), ("gpu", "light")])
def test_a_phone_has_no_sideways_scroll_no_dead_link_and_nothing_serious_for_axe(visit, unfold, name, scheme):
    page = unfold(visit(name, color_scheme=scheme, **PHONE))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate("[...document.links].filter(link => !document.getElementById(link.hash.slice(1))).length") == 0
    violations = Axe().run(page).response["violations"]
    serious = [found for found in violations if found["impact"] in ("serious", "critical")]
    assert [(found["id"], found["nodes"][0]["html"]) for found in serious] == []


def test_a_hunt_leads_with_its_causes_and_needs_no_cases(visit):
    page = visit("hunt")
    expect(page.locator("ol.causes li")).to_have_count(1)
    page.locator("ol.causes a", has_text="Evidence").click()
    expect(page.locator(".finding:target")).to_be_in_viewport()
    page = visit("empty_hunt")
    expect(page.locator("h1")).to_have_text("The hunt found no regression")
    expect(page.locator("#gate")).to_have_text("This run passes (exit code 0).")


def test_a_report_with_no_chart_carries_no_chart_library(folder):
    assert (folder / "outputs.html").stat().st_size < 50_000


@pytest.mark.parametrize("size", [(1366, 650), (390, 720)])
def test_the_first_screen_has_the_size_the_release_and_the_workaround_of_the_chosen_start(visit, size):
    page = visit("slower", viewport={"width": size[0], "height": size[1]})
    expect(page.locator(".from:visible .headline")).to_have_text("✓ Yes, to 1.32")
    page.select_option(".answer select", "1.19")
    page.reload()
    shown = page.locator(".from:visible")
    told = {
        ".size": "2.00× the latency on m, 10 ms → 20 ms",
        ".release": "first seen in 1.23",
        ".workaround": "arena = 0",
    }
    for part, text in told.items():
        expect(shown.locator(part)).to_contain_text(text)
        expect(shown.locator(part)).to_be_in_viewport(ratio=1)
    expect(shown).to_contain_text("Workaround:")
    if size[0] > 1000:
        expect(page.locator(".across .chart svg").first).to_be_in_viewport(ratio=0.99)


def test_an_inconclusive_answer_has_its_cause_and_its_next_step(visit):
    expect(visit("undecided").locator(".from")).to_contain_text(re.compile("too noisy.*measure for longer: more", re.S))


def test_a_red_cell_opens_its_finding_and_a_reload_keeps_the_filter_and_the_place(visit):
    page = visit("many")
    assert page.locator(".grid tbody th").all_inner_texts()[::60] == ["model_59", "steady"]
    page.fill("#filter", "model_1")
    page.locator(".grid tr", has_text="model_12").locator(".regressed").click()
    for _ in range(2):
        expect(page.locator("[data-model=model_12] .finding:target")).to_be_in_viewport()
        expect(page.locator("#shown")).to_have_text("10 of 61 shown")
        page.reload()


def test_comparisons_come_worst_first_and_each_is_drawn_where_its_text_says(visit):
    rows = visit("gpu").locator(".glance a")
    expect(rows.first).to_contain_text("GPU memory")
    expect(rows.nth(1)).to_contain_text("accepted")
    placed = rows.filter(has=rows.page.locator("i")).evaluate_all(
        "rows => rows.map(row => [row.lastElementChild.textContent, parseFloat(row.querySelector('i').style.left)])"
    )
    end = float(rows.page.locator(".axis span span").last.text_content()[:-1])
    assert len(placed) > 5
    for text, left in placed:
        assert end ** (left / 50 - 1) == pytest.approx(float(text.partition("×")[0]), rel=0.02)


def test_a_phone_starts_at_the_newest_version_and_nothing_floats_over_the_text(visit):
    page = visit("slower", **PHONE)
    page.locator("#grid").scroll_into_view_if_needed()
    page.locator(".grid thead th").first.scroll_into_view_if_needed()
    assert page.locator(".grid .scroll").evaluate("table => table.scrollWidth > table.clientWidth")
    expect(page.locator(".grid thead th").last).to_be_in_viewport(ratio=0.99)
    assert not page.evaluate(
        "[...document.querySelectorAll('*')].some(one => getComputedStyle(one).position == 'fixed')"
    )


def test_a_hunts_cause_has_its_trigger_its_nodes_and_every_operator_that_it_names(visit):
    page = visit("hunt")
    cause = page.locator(".cause")
    expect(cause.locator(".trigger")).to_have_text("Pad(pads=[1, 1]) → AveragePool() on float32[1, 3, 8, 8]")
    expect(cause.locator("svg text")).to_have_text(["float32[1, 3, 8, 8]", "Pad", "AveragePool"])
    cause.locator("summary").click()
    expect(cause.get_by_text("Pad + Cos")).to_be_visible()
    page.locator("tr", has_text="Abs").get_by_role("link").click()
    expect(page.locator(".cause:target")).to_contain_text("issue.md")
