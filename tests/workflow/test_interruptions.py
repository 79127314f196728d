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


def test_after_kill_9_during_a_probe_the_same_command_ends_right(work):
    process, probe = held_in_a_probe(work)
    assert "another run is working here" in work.snakemake(expect=[2]).last.stderr
    process.kill()
    process.wait()
    wait_for(lambda: is_gone(probe), 10)
    (work / "hold").unlink()
    assert work.snakemake().case("wait")["status"] == "ok"


@pytest.mark.parametrize("command", [SNAKEMAKE, [BIN / "inferdiff", "run"]], ids=["snakemake", "inferdiff"])
def test_ctrl_c_leaves_no_probe_and_no_result(work, command):
    process, probe = held_in_a_probe(work, command)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) != 0
    wait_for(lambda: is_gone(probe), 10)
    assert work.results("outputs") == []
