"""Runs each command that a page or a summary prints, and looks for what the text beside it promises."""

import html
import re
import shlex

import pytest

from support import networks
from support.workdir import ROOT


def printed(work):
    """Each command, with the words before it."""
    page, summary = ((work / "reports" / name).read_text() for name in ("report.html", "summary.md"))
    found = re.findall(r"([^<>]*)<code[^>]*>(inferdiff [^<]*)</code>", page) + re.findall(
        r"([^`\n]*)`(inferdiff [^`]*)`", summary
    )
    return [(html.unescape(words), html.unescape(command)) for words, command in found]


def finds_the_release(work, arguments):
    assert "first bad: 1.18.1 → 1.19.0" in work.inferdiff(*arguments).stdout
    work.inferdiff("run", expect=[1])
    assert "1.19.0 brought it." in (work / "reports/report.html").read_text()


def writes_a_script_and_an_issue(work, arguments):
    folder = work.inferdiff(*arguments).stdout.partition(": it reproduces")[0].splitlines()[-1]
    assert "AveragePool" in (work / folder / "issue.md").read_text()
    assert list((work / folder).glob("*.py"))


def repeats_the_run(work, arguments):
    before = work.report["findings"]
    work.inferdiff(*arguments, expect=[1])
    assert work.report["findings"] == before


def measures_for_longer(work, arguments):
    [before] = work.results("latency")
    work.inferdiff(*arguments, expect=[0, 1, 3])
    [after] = work.results("latency")
    assert after["budget_s"] > before["budget_s"]
    assert len(after["rounds"]) > len(before["rounds"])


def mends_and_runs_again(work, arguments):
    assert "no CUDA GPU" in (work / "reports/report.html").read_text()
    work.update(targets=["cpu"]).inferdiff(*arguments)


PROMISES = {
    "repeat this run": repeats_the_run,
    "draft of an issue": writes_a_script_and_an_issue,
    "[Ff]ind the (exact one|release)": finds_the_release,
    "measure for longer": measures_for_longer,
    "Mend that, and run again": mends_and_runs_again,
}


def promised(work):
    kept = {}
    for words, command in printed(work):
        [check] = [check for promise, check in PROMISES.items() if re.search(promise, words)]
        kept.setdefault(check, set()).add(command)
    return kept


def keep(work, kept, *checks):
    for check in checks:
        for command in sorted(kept[check])[:1] if check is measures_for_longer else kept[check]:
            check(work, shlex.split(command)[1:])


def test_those_of_a_regression(work):
    work.configure(
        frameworks={"onnxruntime": ["1.18", "1.19"]}, models={"my pool": networks.padded_pool()}, probes=["outputs"]
    ).inferdiff("run", expect=[1])
    kept = promised(work)
    assert kept.keys() == {repeats_the_run, writes_a_script_and_an_issue, finds_the_release}
    keep(work, kept, repeats_the_run, writes_a_script_and_an_issue, finds_the_release)


@pytest.mark.parametrize(
    ("settings", "check"),
    [
        pytest.param({"probes": ["latency"], "timing": {"budget_s": 0.3}}, measures_for_longer, marks=pytest.mark.slow),
        ({"probes": ["outputs"], "targets": ["cpu", "cuda"]}, mends_and_runs_again),
    ],
)
def test_those_of_an_inconclusive_run(work, settings, check):
    work.env["CUDA_VISIBLE_DEVICES"] = ""
    work.configure(frameworks={"onnxruntime": ["1.18", "1.19"]}, models={"m": networks.tiny()}, **settings)
    work.inferdiff("run", expect=[3])
    kept = promised(work)
    assert kept.keys() == {repeats_the_run, check}
    keep(work, kept, check)


def test_a_checkouts_script_shows_progress_keeps_snakemakes_log_and_has_its_exit_code(work):
    work.configure(
        frameworks={"onnxruntime": ["1.18", "1.19"]},
        models={f"m{at}": networks.tiny(scale=at + 2) for at in range(20)} | {"pool": networks.padded_pool()},
        probes=["outputs"],
    )
    script = [work.bin / "python", "-m", (ROOT / "run").read_text().split(" -m ")[-1].split()[0]]
    done = work.call(script, [0])
    assert done.stdout.startswith("- ONNX Runtime 1.18 → 1.19: No, stay on 1.18.")
    assert "] done: " in done.stderr
    assert len((done.stdout + done.stderr).splitlines()) < 50
    assert "localrule report" in (work / done.stdout.rpartition("Snakemake's log: ")[2].strip()).read_text()
    assert "Nothing to be done" in work.call([*script, "-n"], [0]).stdout
    assert "threads" in work.call([*script, "--config", "threads=0"], [2]).stderr
