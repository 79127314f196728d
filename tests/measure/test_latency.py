import pytest

from inferdiff.host.conditions import describe
from support import networks
from support.workdir import planted


@pytest.mark.alone
@pytest.mark.parametrize("threads", [1, 2])
def test_a_planted_slowdown_is_found_and_a_slow_start_is_not_one(work, threads):
    versions = [planted("base", "slower=0"), planted("warming", "slow_start=40"), planted("slow", "slower=0.6")]
    work.configure(
        frameworks={"onnxruntime": versions},
        models={"m": networks.convolutions(side=64, channels=32)},
        probes=["latency"],
        threads=threads,
        tolerance={"latency": 0.3, "startup_floor_s": 0.1},
    ).snakemake()
    slow = work.finding("latency", baseline="base", candidate="slow")
    assert slow["verdict"] == "regressed"
    assert slow["ratio"] == pytest.approx(1.6, rel=0.15)
    assert work.finding("latency", candidate="warming")["verdict"] != "regressed"
    case = work.case("base")
    assert case["latency_s"] <= case["latency_p95_s"]
    assert case["throughput_per_s"] == pytest.approx(1 / case["latency_s"])
    assert case["cpu_time_s"] > case["latency_s"] / 2


def test_rounds_differ_in_how_a_buffer_is_aligned(work):
    """Else a lucky alignment would repeat in every round, and pass for a change of speed."""
    versions = [planted("placed", "address=50000"), planted("other", "slower=0")]
    work.configure(
        frameworks={"onnxruntime": versions},
        models={"m": networks.tiny()},
        probes=["latency"],
        tolerance={"latency": 0.5, "startup_floor_s": 5},
    ).snakemake()
    [timing] = work.results("latency")
    addresses = (work / "addresses").read_text().split()[-len(timing["rounds"]) :]
    assert len(addresses) >= 5
    assert len({int(address) % 4096 for address in addresses}) >= 3


def test_a_spent_budget_is_inconclusive_and_its_command_samples_more(work):
    versions = ["1.19", {"name": "copy", "version": "1.19"}]
    work.configure(
        frameworks={"onnxruntime": versions},
        models={"m": networks.tiny()},
        probes=["latency"],
        timing={"budget_s": 0.2},
    )
    work.inferdiff("run", expect=[3])
    finding = work.finding("latency")
    assert (finding["verdict"], finding["interval"]) == ("inconclusive", None)
    work.call(["sh", "-c", f"PATH=$0:$PATH; {finding['command']}", work.bin], expect=[0, 3])
    assert sorted(one["budget_s"] for one in work.results("latency")) == [0.2, 1]


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"swapped_bytes": 1 << 30}, "swapped"),
        ({"major_faults": 900}, "disk"),
        ({"stolen": 0.2}, "hypervisor"),
        ({"others": 1.0}, "Other programs"),
        ({"threads": 4}, "4 threads ran on 2 cores"),
        ({"quota": 0.5}, "quota"),
    ],
)
def test_each_disturbance_is_named(change, word):
    quiet = {"threads": 1, "cores": 2, "quota": None, "others": 0.1, "stolen": 0, "swapped_bytes": 0, "major_faults": 0}
    assert describe(**quiet) == []
    [warning] = describe(**quiet | change)
    assert word in warning
