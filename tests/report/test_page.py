"""Reports built from stated figures, in Chromium."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.reports import Report, many_regressions, of_a_hunt, of_every_kind, on_a_gpu

PHONE = {"viewport": {"width": 390, "height": 800}}
REPORTS = {
    "kinds": of_every_kind,
    "gpu": on_a_gpu,
    "many": many_regressions,
    "hunt": of_a_hunt,
    "empty_hunt": lambda: of_a_hunt(found=False),
    "outputs": lambda: Report().add(usual={}),
    "undecided": lambda: Report().add().change("latency", verdict="inconclusive"),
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
    expect(page.locator(".from .headline")).to_have_text(["◐ Stay below latest (1.32.0)", "▲ Stay on 1.19"])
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
        "= same1.44× [1.44–1.45]within the tolerance of 10 ms"
    )
    expect(net).to_contain_text("no leak; keeps 33 MiB")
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
    expect(page.locator("ol.causes .tag")).to_have_text(["fails the gate", "accepted: the new kernel is deterministic"])
    expect(page.locator(".grid tr", has_text="cuda").locator(".mark")).to_contain_text(
        ["not measured", "baseline", "regressed"]
    )
    section = page.locator("details.line").last
    for told in ("2570 MiB", "NVIDIA A100, TF32", "Failed to allocate memory", "GPU memory against batch size"):
        expect(section).to_contain_text(told)
    assert section.locator(".chart:has(.role-mark > *)").count() == section.locator(".chart").count() == 5


def test_evidence_opens_under_the_models_name_on_a_phone_that_has_a_way_up(visit):
    page = visit("kinds", **PHONE)
    assert page.evaluate("document.documentElement.scrollHeight") < 4000
    page.locator("ol.causes li", has_text="net on").get_by_role("link").click()
    name, finding = page.locator("[data-model=net] > summary"), page.locator(".finding:target")
    expect(name).to_be_in_viewport(ratio=1)
    expect(finding).to_be_in_viewport()
    assert name.bounding_box()["y"] + name.bounding_box()["height"] <= finding.bounding_box()["y"]
    table = page.locator(".layers .scroll").first
    table.scroll_into_view_if_needed()
    assert table.evaluate("table => { table.scrollLeft = 999; return table.scrollLeft }") > 0
    expect(table.locator("tbody th").first).to_be_in_viewport(ratio=0.95)
    page.get_by_role("link", name="Top").click()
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
    page.locator("ol.causes a").click()
    expect(page.locator(".finding:target")).to_be_in_viewport()
    page = visit("empty_hunt")
    expect(page.locator("h1")).to_have_text("The hunt found no regression")
    expect(page.locator("#gate")).to_have_text("The gate passes (exit code 0).")


def test_a_report_with_no_chart_carries_no_chart_library(folder):
    assert (folder / "outputs.html").stat().st_size < 50_000
