import os
import signal

import psutil
import pytest

from support import networks
from support.workdir import BIN, SNAKEMAKE, planted, wait_for


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def held_in_a_probe(work, command=SNAKEMAKE):
    (work / "hold").touch()
    work.configure(frameworks={"onnxruntime": [planted("wait")]}, models={"m": networks.tiny()}, probes=["outputs"])
    process = work.start(command=command)
    return process, int(wait_for(lambda: (work / "waiting").exists() and (work / "waiting").read_text()))


def test_after_kill_9_during_a_build_the_same_command_ends_right(work):
    work.env["INFERDIFF_CACHE"] = str(work / "cache")
    work.configure(frameworks={"onnxruntime": ["1.10"]}, models={"m": networks.tiny()}, probes=["outputs"])
    process = work.start()
    wait_for(lambda: list(work.path.glob("cache/envs/*/lib")))
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert not list(work.path.glob("cache/envs/*/.complete"))
    assert work.snakemake().case("1.10")["status"] == "ok"


@pytest.mark.parametrize("flags", [[], ["--persistence-backend", "db"]], ids=["files", "database"])
def test_after_kill_9_during_a_probe_the_same_command_ends_right(work, flags):
    process, probe = held_in_a_probe(work, [*SNAKEMAKE, *flags])
    assert "another run is working here" in work.snakemake(*flags, expect=[2]).last.stderr
    process.kill()
    process.wait()
    wait_for(lambda: is_gone(probe), 10)
    (work / "hold").unlink()
    assert work.snakemake(*flags).case("wait")["status"] == "ok"


@pytest.mark.parametrize(
    ("command", "send", "number"),
    [
        (SNAKEMAKE, os.killpg, signal.SIGINT),
        ([BIN / "inferdiff", "run"], os.killpg, signal.SIGINT),
        (SNAKEMAKE, os.kill, signal.SIGTERM),
        (SNAKEMAKE, os.kill, signal.SIGHUP),
        ([BIN / "inferdiff", "run"], os.kill, signal.SIGTERM),
    ],
    ids=["Ctrl-C", "Ctrl-C of inferdiff", "SIGTERM", "SIGHUP", "SIGTERM of inferdiff"],
)
def test_an_interruption_leaves_no_probe_and_no_result(work, command, send, number):
    process, probe = held_in_a_probe(work, command)
    send(process.pid, number)
    assert process.wait(60) != 0
    wait_for(lambda: is_gone(probe), 10)
    assert work.results("outputs") == []


def test_one_bad_model_costs_only_its_case_and_a_killed_job_only_its_last_task(work):
    models = {f"m{width}": networks.tiny([1, width]) for width in range(12, 18)}
    work.configure(frameworks={"onnxruntime": [planted("by_width")]}, models=models, probes=["outputs"])
    work.update(limits={"timeout_s": 3})
    (work / "hold").touch()
    process = work.start()
    wait_for(lambda: len(list(work.path.glob("results/outputs/m*.json"))) == 3)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    (work / "hold").unlink()
    assert [title.split()[2] for title in work.snakemake().ran] == ["m14", "m15", "m16", "m17"]  # m14 timed out
    assert [case["status"] for case in work.report["cases"]] == ["ok", "crashed", "timeout", "ok", "ok", "ok"]


def test_clean_spares_what_a_live_run_uses(work):
    work.env["INFERDIFF_CACHE"] = str(work / "cache")
    process, _ = held_in_a_probe(work)
    (work / "cache/envs/0123456789abcdef").mkdir()
    assert "A run is using 1 folder" in work.inferdiff("clean", "--yes").stdout
    assert not (work / "cache/envs/0123456789abcdef").exists()
    (work / "hold").unlink()
    assert process.wait(60) == 0
    assert work.case("wait")["status"] == "ok"
