"""`interface.System`, on both of its implementations."""

import json
import subprocess
import sys
import time

import psutil
import pytest

from inferdiff import exits
from inferdiff.system import linux, portable
from inferdiff.system.interface import CHOICE, PORTABLE, System
from support.workdir import MIB, ROOT, wait_for

SLEEPS = [sys.executable, "-c", "import time; print(flush=True); time.sleep(60)"]


@pytest.fixture(params=[linux, portable], ids=["linux", "portable"])
def system(request):
    return request.param


@pytest.fixture
def child(system, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('a greeting of the site', end='', flush=True)")
    with (tmp_path / "output").open("ab") as output:
        started = system.start_child(sys.executable, {"PYTHONPATH": str(tmp_path)}, output, False)
    yield started
    started.close()


def ask(child, command, timeout_s=30):
    child.send(json.dumps([command, {}]).encode() + b"\n")
    return child.receive(timeout_s)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_has_every_function(system):
    assert {name for name in vars(System) if name[0] != "_"} <= set(dir(system))


def test_a_child_answers_apart_from_what_it_prints_and_tells_its_own_memory(child, tmp_path):
    snapshot = child.completed(json.loads(ask(child, "snapshot"))["value"], with_children=False)
    assert snapshot["resident_bytes"] == pytest.approx(psutil.Process(child.pid).memory_info().rss, rel=0.05)
    assert snapshot["resident_bytes"] <= snapshot["peak_bytes"] < 1.2 * snapshot["resident_bytes"]
    assert snapshot["threads"] == 1
    assert "a greeting of the site" in (tmp_path / "output").read_text()


def test_a_paused_child_answers_only_once_it_is_resumed(child):
    ask(child, "snapshot")
    child.pause(wait=True)
    child.pause(wait=True)
    assert ask(child, "snapshot", 0.3) is None
    child.resume()
    assert b"peak_bytes" in child.receive(30)


@pytest.mark.parametrize(("number", "kind"), [(11, "crashed"), (9, "killed"), (15, "stopped")])
def test_a_child_s_end_is_seen_and_named(child, number, kind):
    ask(child, "snapshot")
    psutil.Process(child.pid).send_signal(number)
    assert child.receive(30) == b""
    assert child.ending().kind == kind and exits.crash(-number) in child.ending().cause


@pytest.mark.parametrize("apart", [False, True])
def test_a_program_does_not_outlive_one_that_is_killed(system, apart):
    code = f"from inferdiff.system import OS; import time\np = OS.start({SLEEPS!r}, {apart}, stdout=-1)\n"
    variables = {CHOICE: PORTABLE * (system is portable), "PYTHONPATH": str(ROOT / "workflow")}
    command = [sys.executable, "-c", code + "print(p.pid, flush=True); time.sleep(60)"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
    wait_for(lambda: has_ended(pid), 20)


def test_a_program_that_is_apart_can_be_interrupted(system):
    code = "import signal, sys; signal.signal(2, lambda *_: sys.exit(7)); " + SLEEPS[2]
    with system.start([*SLEEPS[:2], code], apart=True, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        system.interrupt(program.pid)
    assert program.returncode == 7


def test_a_lock_is_shared_or_not_and_ends_with_its_file(system, tmp_path):
    with (tmp_path / "lock").open("a") as third:
        with (tmp_path / "lock").open("a") as first, (tmp_path / "lock").open("a") as second:
            assert system.lock(first, shared=True) and system.lock(second, shared=True, wait=False)
            assert not system.lock(third, wait=False)
        assert system.lock(third, wait=False)


def test_work_is_held_within_its_time_and_its_room(system):
    with pytest.raises(TimeoutError), system.within(1 << 30, 0.1):
        while True:
            pass
    held = []
    with pytest.raises(MemoryError), system.within(50 * MIB):
        for _ in range(500):
            held.append(bytearray(b"x") * (2 * MIB))
            time.sleep(0.002)


def test_a_shell_line_keeps_its_words_and_variables(system):
    words = [sys.executable, "-c", "import os, sys; print([os.environ['A'], *sys.argv[1:]])", "a b", "é&'$x"]
    line = system.shell_line({"A": "$HOME x"}, words)
    assert subprocess.check_output(line, shell=True, text=True).strip() == str(["$HOME x", *words[3:]])


def test_an_exception_of_windows_is_named_and_a_plain_exit_code_is_not():
    assert exits.crash(0xC00000FD) == "EXCEPTION_STACK_OVERFLOW (0xC00000FD)"
    assert (exits.crash(0xC0001234), exits.crash(3)) == ("an exception (0xC0001234)", None)
