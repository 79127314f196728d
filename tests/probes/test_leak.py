import pytest

from support import networks
from support.workdir import MIB, planted

FAULTS = ["malloc=1024", "objects=10", "mmap=8192", "load_bytes=262144", "load_descriptor", "load_thread", "cache=100"]
FAULTS += ["shared=65536", "descriptor=100", "thread=100"]


@pytest.fixture(scope="module")
def run(shared_work):
    return shared_work.configure(
        frameworks={"onnxruntime": ["1.19", *map(planted, FAULTS)], "openvino": ["2024.4"]},
        models={"m": networks.convolutions()},
        probes=["leak"],
        leak={"budget_s": 7},
    ).snakemake()


@pytest.mark.parametrize(
    ("fault", "per_inference", "per_load"),
    [
        ("malloc=1024", 1024, 0),
        ("objects=10", 10 * 233 + 184 + 56, 0),  # the bytes objects, their list and its link
        ("mmap=8192", 8192, 0),
        ("shared=65536", 65536, 0),
        ("load_bytes=262144", 0, 262144),
    ],
)
def test_a_planted_leak_is_found_with_its_size(run, fault, per_inference, per_load):
    leak = run.case(fault)["leak"]
    assert leak["verdict"] == "leak"
    assert (leak["bytes_per_inference"], leak["bytes_per_load"]) == pytest.approx((per_inference, per_load), rel=0.2)
    assert run.finding("leak", baseline="1.19", candidate=fault)["verdict"] == "regressed"


@pytest.mark.parametrize(("fault", "rate"), [("load_descriptor", "descriptors"), ("load_thread", "threads")])
def test_descriptors_and_threads_leak_too(run, fault, rate):
    assert run.case(fault)["leak"]["other_rates"] == {f"{rate}_per_load": pytest.approx(1, rel=0.2)}


@pytest.mark.parametrize("held", ["descriptor", "thread"])
def test_one_descriptor_or_thread_in_100_calls_is_a_leak(run, held):
    fault = f"{held}=100"
    assert run.case(fault)["leak"]["other_rates"][f"{held}s_per_inference"] == pytest.approx(0.01, rel=0.3)
    assert run.finding("leak", baseline="1.19", candidate=fault)["verdict"] == "regressed"


def test_an_arena_is_no_leak_and_the_smallest_that_could_show_is_stated(run):
    leak = run.case("1.19")["leak"]
    assert leak["verdict"] in ("none", "retained")
    assert 0 < leak["detectable_bytes_per_inference"] <= 256


def test_a_cache_that_fills_and_stops_is_no_leak(run):
    assert run.case("cache=100")["leak"]["verdict"] in ("none", "retained")


@pytest.mark.linux_figures
def test_openvino_retains_and_the_parts_add_up(run):
    leak = run.case("2024.4")["leak"]
    assert leak["verdict"] != "leak"
    assert sum(leak["retained"].values()) == leak["retained_bytes"] > 20 * MIB
    assert leak["retained"]["libraries_bytes"] > 5 * leak["retained"]["heap_bytes"]


@pytest.mark.slow
def test_thirty_probes_of_clean_releases_find_no_leak(work):
    versions = {
        "opencv": ["4.5.2", "4.5.5", "4.7", "4.8"],
        "onnxruntime": ["1.10", "1.19", "1.32"],
        "openvino": ["2024.0", "2024.4", "2024.6"],
    }
    work.configure(frameworks=versions, models={name: {"builtin": "prelu"} for name in "abc"}, probes=["leak"])
    verdicts = [case["leak"]["verdict"] for case in work.snakemake().report["cases"]]
    assert len(verdicts) == 30
    assert "leak" not in verdicts
