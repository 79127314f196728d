import subprocess

import pytest

from inferdiff.envs import install
from inferdiff.envs.lock import Request, find_lock
from support import networks
from support.workdir import MIB, planted

PLAIN = """
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession("m.onnx", options)
data = numpy.ones((1, 32, 200, 200), numpy.float32)
for _ in range(5):
    outputs = session.run(None, {"t0": data})
print([line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line][0])
"""


@pytest.fixture(scope="module")
def run(shared_work):
    versions = ["1.19", planted("spike", "spike=200"), planted("small", "hold=6")]
    for name, file in (("library", "libbig.so.1"), ("weights", "weights.bin")):
        (shared_work / file).write_bytes(bytes(28 * MIB))
        versions.append(planted(name, f"mapped={shared_work / file}"))
    model = networks.convolutions(side=200, channels=32)
    return shared_work.configure(
        frameworks={"onnxruntime": versions}, models={"m": model}, probes=["memory"]
    ).snakemake()


def test_the_peak_is_that_of_a_plain_script(run):
    prefix = install.prefix_of(find_lock(Request("onnxruntime", "release", "onnxruntime-1.19")), "rattler")
    plain = int(subprocess.check_output([prefix / "bin/python", "-I", "-c", PLAIN], cwd=run.path)) * 1024
    assert run.case("1.19")["peak_memory_bytes"] == pytest.approx(plain, rel=0.03)


def test_a_brief_spike_is_in_the_peak_and_its_phase_is_named(run):
    first = run.case("spike")["phases"]["first_inference"]
    assert first["peak_bytes"] - first["resident_bytes"] == pytest.approx(200 * MIB, rel=0.05)
    finding = run.finding("peak_memory", candidate="spike")
    assert (finding["verdict"], finding["phase"]) == ("regressed", "first_inference")
    assert finding["interval"][0] < finding["ratio"] < finding["interval"][1]


def test_a_few_mib_are_no_regression_even_beyond_the_tolerance(run):
    finding = run.finding("peak_memory", baseline="1.19", candidate="small")
    assert finding["ratio"] > 1.05
    assert finding["verdict"] == "same"


@pytest.mark.parametrize(("version", "verdict"), [("library", "same"), ("weights", "regressed")])
@pytest.mark.linux_figures
def test_resident_pages_of_a_library_are_no_regression_but_those_of_other_files_are(run, version, verdict):
    finding = run.finding("peak_memory", baseline="1.19", candidate=version)
    assert run.case(version)["peak_memory_bytes"] - run.case("1.19")["peak_memory_bytes"] > 25 * MIB
    assert finding["verdict"] == verdict


def test_a_sweep_finds_the_largest_batch_within_the_limit(work):
    versions = ["1.19", planted("hungry", "hold=150")]
    models = {"m": {"builtin": "reducemean", "batches": [1, 4, 8, 16, 32]}}
    work.configure(frameworks={"onnxruntime": versions}, models=models, probes=["outputs"], limits={"memory_mb": 400})
    batches = work.snakemake().case("1.19")["batches"]
    assert [batch["status"] for batch in batches] == ["ok"] * 3 + ["out_of_memory"] * 2
    assert batches[2]["extra_input_multiple"] < 0.1
    finding = work.finding("max_batch")
    assert (finding["verdict"], finding["ratio"]) == ("regressed", 0.5)
