import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff.config.schema import Config
from inferdiff.gate import answers
from inferdiff.plan.checks import gate_of
from support.reports import GATE, Report, on_a_gpu

UNKNOWN = {"verdict": "inconclusive", "interval": (0.8, 1.3)}


def said(report, gate=GATE):
    [framework] = answers.overview(report.findings, gate).frameworks
    return {answer.start: answer.headline for answer in framework.answers}


def test_each_version_that_the_reader_may_be_on_has_its_own_answer():
    report = Report("1.10", "1.19", "1.32").add(latency_s=[4.5, 3.3, 4.3])
    assert said(report) == {"1.10": "Yes, to 1.32", "1.19": "No, stay on 1.19"}
    assert answers.overview(report.findings, GATE).exit_sentence.startswith(
        "This run passes (exit code 0). The exit code is for the move from the first"
    )


@pytest.mark.parametrize(
    ("figures", "headline"),
    [
        ({"latency_s": [1, 1, 1, 1]}, "Yes, to d"),
        ({"latency_s": [1, 1, 2, 2]}, "No, stay on b"),
        ({"latency_s": [1, 1, 1, 2]}, "No, stay below d"),
        ({"latency_s": [1, 1, 2, 1]}, "Yes, to d"),
        ({"latency_s": [9, 1, 3, 2]}, "No, stay on b"),
        ({"latency_s": [9, 1, 1.04, 1.08]}, "Inconclusive for d"),
        ({"status": ["ok", "ok", "failed", "failed"]}, "No, stay on b"),
        ({"status": ["ok", "ok", "failed", "ok"], "latency_s": [9, 1, None, 2]}, "Inconclusive for d"),
    ],
    ids=["flat", "lasting", "late", "mended", "half mended", "creeping", "broken", "across a broken version"],
)
def test_a_pair_that_was_not_compared_is_followed_step_by_step(figures, headline):
    assert said(Report(*"abcd").add(**figures))["b"] == headline


def test_what_was_not_checked_is_said_and_is_no_plain_yes():
    [framework] = answers.overview(Report().add(usual={}).findings, GATE).frameworks
    assert (framework.answers[0].state, framework.answers[0].headline) == (
        "limited",
        "1.32 is no worse, but only outputs could be compared",
    )
    assert framework.notes == ["Not checked: leak, peak memory and latency."]
    [framework] = answers.overview(Report().add("a").add("b", leak=None).findings, GATE).frameworks
    assert (framework.answers[0].state, framework.notes) == ("yes", ["Not checked: leak of b."])


def test_a_model_that_never_ran_is_named_beside_the_answer():
    [framework] = answers.overview(Report().add("a").add("b", status="failed").findings, GATE).frameworks
    assert framework.notes == ["Not checked: b, which did not run on two versions."]


def test_latest_is_given_its_release():
    report = Report("1.19", "latest").add(imported_version=["1.19.2", "1.32.0"])
    assert said(report) == {"1.19": "Yes, to latest (1.32.0)"}
    report = Report("2024.0", "mine", framework="openvino").add(
        imported_version=["2024.0.0-14509-34c", "2024.6.0-17404-4c"]
    )
    assert said(report) == {"2024.0": "Yes, to mine (2024.6.0)"}


def test_an_inconclusive_that_is_no_worse_passes():
    assert said(Report().add().change("latency", **UNKNOWN)) == {"1.19": "Inconclusive for 1.32"}
    assert said(Report().add().change("latency", **UNKNOWN, no_worse=True)) == {"1.19": "Yes, to 1.32"}


def test_the_tail_fails_the_default_gate_but_needs_an_answer_only_where_the_gate_names_it():
    assert said(Report().add(latency_p99_s=[1, 9])) == {"1.19": "No, stay on 1.19"}
    unknown = Report().add(latency_p99_s=1).change("latency_p99", **UNKNOWN)
    assert said(unknown) == {"1.19": "Yes, to 1.32"}
    assert said(unknown, gate_of(Config(gate=["latency_p99"]))) == {"1.19": "Inconclusive for 1.32"}


def test_a_target_that_the_first_version_lacks_has_a_later_baseline():
    [framework] = answers.overview(on_a_gpu().findings, GATE).frameworks
    assert [answer.headline for answer in framework.answers] == ["No, stay below 1.32", "No, stay on 1.19"]
    assert framework.notes == ["On cuda the baseline is 1.19, the first version available there."]


@pytest.mark.parametrize(
    ("versions", "question"),
    [
        (("1.9", "1.10"), "Can I upgrade?"),
        (("1.19", "1.10"), "Can I downgrade?"),
        (("1.19", "1.32", "1.10"), "Can I change versions?"),
    ],
)
def test_going_back_is_not_called_an_upgrade(versions, question):
    assert answers.overview(Report(*versions).add().findings, GATE).question == question


def test_an_answer_about_going_back_does_not_say_up():
    assert said(Report("1.32", "1.19", "1.10").add(latency_s=[1, 1, 2]))["1.32"] == "No, stay above 1.10"


STATUS = st.sampled_from(["ok", "ok", "ok", "failed", "unavailable"])
SERIES = st.tuples(
    st.lists(STATUS, min_size=3, max_size=3), st.lists(st.sampled_from([1, 1, 2]), min_size=3, max_size=3)
)


@given(st.lists(st.tuples(SERIES, st.booleans()), min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_the_answer_from_the_first_version_never_disagrees_with_the_exit_code(lines, random):
    report = Report("1.1", "1.2", "1.3")
    for at, ((status, latency_s), requested) in enumerate(lines):
        report.add("m", ["cpu", "cuda", "auto"][at], requested or not at, status=status, latency_s=latency_s)
    for finding in report.findings.findings:
        if finding.aspect == "latency" and random.random() < 0.2:
            finding.verdict, finding.no_worse = "inconclusive", random.random() < 0.5
    overview = answers.overview(report.findings, GATE)
    answer = overview.frameworks[0].answers[0]
    if answer.state == "yes":
        assert overview.outcome.exit_code == 0
    if answer.state == "inconclusive":
        assert overview.outcome.exit_code == 3
    assert (overview.outcome.exit_code == 1) == (answer.state == "no") == bool(answer.failed)
