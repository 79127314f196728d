"""Progress in a log and in a terminal, and the signals that end a run. A script stands in for Snakemake's log."""

import os
import pty
import signal
import subprocess
import sys

import pytest
from rich.console import Console

from inferdiff.cli.display import Display
from support.workdir import wait_for, with_default_signals

LOG = """\
inferdiff | preparing onnxruntime-1.19
inferdiff + 2
inferdiff + 1
localrule outputs:
inferdiff | outputs of a
inferdiff | outputs of b
inferdiff - outputs of b
inferdiff # 4 9
inferdiff ! An option is ignored.
inferdiff ! An option is ignored.
inferdiff - outputs of a
inferdiff | timing of a
inferdiff - timing of a
7 of 12 steps (58%) done
inferdiff = Can I upgrade?
inferdiff = - No [b]way[/b]
inferdiff + 1
inferdiff | nodes of a
inferdiff - nodes of a
"""


def shown(log, plain=True, **more):
    said = []
    display = Display(said.append, plain, **more)
    for line in log.splitlines(keepends=True):
        display.read(line)
    return display, said


def test_in_a_log_the_count_rises_by_one_and_its_total_holds_for_a_stage():
    _, said = shown(LOG)
    assert [line.split()[0] for line in said if line.startswith("[")] == ["[1/3]", "[2/3]", "[3/3]", "[1/1]"]
    assert said.count("Warning: An option is ignored.") == 1
    assert said.index("Can I upgrade?") < said.index("1 more task to run.") < said.index("nodes of a")
    assert not any("localrule" in line or "steps" in line for line in said)


def test_on_a_cluster_snakemakes_jobs_are_counted():
    log = "inferdiff + 40\ninferdiff @ Job 3 has been submitted with SLURM jobid 7\ninferdiff # 2 9\n"
    assert shown(log)[1][1:] == [
        "Job 3 has been submitted with SLURM jobid 7",
        "2 of the 9 jobs known so far are done.",
    ]


def test_the_bar_has_what_is_running_and_the_time_left():
    now = [0]
    log = "inferdiff + 10\n" + "inferdiff | a\ninferdiff - a\n" * 4 + "inferdiff | timing of [red]\x1b[2Jm\n"
    display, said = shown(log, plain=False, clock=lambda: now[0])
    now[0] = 120
    console = Console(record=True, width=80)
    console.print(display.bar())
    first, second = console.export_text().splitlines()
    assert first.startswith("Measuring")
    assert first.endswith("4/10  2:00  about 3 min left")
    assert second == "timing of [red] [2Jm"
    assert said == []


def test_a_budget_bounds_the_time_left():
    now = [0]
    log = "inferdiff + 5\ninferdiff ~ 300 timing of a\n" + "inferdiff | b\ninferdiff - b\n" * 3
    display, _ = shown(log, clock=lambda: now[0])
    now[0] = 21
    assert display.time_left() == "10 s to 5 min left"
    for line in ("inferdiff - b", "inferdiff | timing of a"):
        display.read(line)
    now[0] = 281
    assert display.time_left() == "up to 45 s left"


def start(folder, script, **options):
    code = (
        "import sys; from inferdiff.engine import launcher as workflow; "
        "workflow.command = lambda arguments: [sys.executable, '-c', *arguments]; "
        "from inferdiff.cli import run; run.call(run.Sources(), sys.argv[1:])"
    )
    return subprocess.Popen([sys.executable, "-c", code, script], cwd=folder, **options)


def test_a_terminal_gets_the_bar_and_the_verdicts_but_no_line_for_each_task(tmp_path):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TTY_")} | {"TERM": "xterm"}
    assert start(tmp_path, f"print({LOG!r})", stderr=theirs, env=environment).wait(60) == 0
    screen = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert "━" in screen
    assert "- No [b]way[/b]" in screen
    assert "done:" not in screen


HELD = """
import pathlib, time
try:
    pathlib.Path("waiting").touch()
    time.sleep(60)
except KeyboardInterrupt:
    time.sleep(0.2)
    pathlib.Path("cancelled").touch()
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=["term", "hup"])
def test_a_signal_lets_snakemake_cancel_its_jobs_even_when_it_comes_twice(tmp_path, number):
    process = start(tmp_path, HELD, preexec_fn=with_default_signals)
    wait_for((tmp_path / "waiting").exists)
    process.send_signal(number)
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    assert (tmp_path / "cancelled").exists()


def test_a_log_gets_ten_lines_on_a_long_stage():
    log = "inferdiff + 137\n" + "".join(f"inferdiff | task {at}\ninferdiff - task {at}\n" for at in range(137))
    _, (planned, *said) = shown(log)
    assert (planned, len(said), said[-1]) == ("137 tasks to run.", 10, "[137/137] done: task 136")
