"""The installed product on another platform, from the lock to the report."""

import json

import pytest

from support import networks
from support.workdir import MIB

pytestmark = pytest.mark.platforms("windows", "aarch64")


@pytest.fixture(scope="module")
def upgrade(shared_guest):
    models = {"wrong": networks.padded_pool(), "broken": networks.normalised_product(), "sound": networks.tiny()}
    shared_guest.configure(
        frameworks={"onnxruntime": ["1.16", "1.19"]}, models=models, probes=["outputs"], explain=True
    )
    shared_guest.last = shared_guest.inferdiff("run", expect=[1])
    return shared_guest


def test_a_wrong_output_is_found_with_its_node_and_a_workaround(upgrade):
    finding = upgrade.finding("outputs", model="wrong")
    assert finding["verdict"] == "regressed"
    assert "AveragePool" in [layer["operator"] for layer in finding["layers"]]
    assert finding["workarounds"]
    assert "1.16 → 1.19" in upgrade.last.stdout
    assert "AveragePool" in (upgrade / "reports/report.html").read_text()


def test_a_failure_is_found(upgrade):
    assert upgrade.finding("status", model="broken")["verdict"] == "regressed"
    assert [upgrade.case(one, model="broken")["status"] for one in ("1.16", "1.19")] == ["ok", "failed"]
    assert upgrade.finding("outputs", model="sound")["verdict"] == "same"


def test_the_lock_is_the_platform_s_own(upgrade, system):
    (lock,) = (upgrade / "envs").glob("onnxruntime-1.16*.lock.json")
    assert lock.name == f"onnxruntime-1.16-{system.subdir.removeprefix('linux-')}.lock.json"
    assert json.loads(lock.read_text())["platform"] == system.subdir
    assert b"\r" not in lock.read_bytes()


def test_a_second_run_measures_nothing_and_cleaning_keeps_what_it_needs(upgrade):
    stored = {path: path.stat().st_mtime_ns for path in (upgrade / "results/outputs").iterdir()}
    upgrade.inferdiff("clean", "--results", "--yes")
    upgrade.inferdiff("run", expect=[1])
    assert {path: path.stat().st_mtime_ns for path in (upgrade / "results/outputs").iterdir()} == stored


def test_a_growth_of_memory_is_found(guest):
    versions = [guest.planted("none"), guest.planted(f"hold={100 * MIB}")]
    guest.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["memory"])
    guest.inferdiff("run", expect=[1])
    assert guest.finding("peak_memory")["phase"] == "first_inference"
    before, after = (guest.case(name)["peak_memory_bytes"] for name in ("none", "hold"))
    assert after - before == pytest.approx(100 * MIB, rel=0.1)


def test_a_sound_pair_passes_with_every_probe(guest):
    guest.write({"modèle.onnx": networks.convolutions()})
    guest.inferdiff("compare", "modèle.onnx", "onnxruntime==1.19.0", "onnxruntime==1.19.2", "--budget", "300")
    passed = {check["aspect"] for check in guest.report["checks"] if check["answer"] == "passed"}
    assert passed >= {"status", "outputs", "latency", "peak_memory", "leak"}
