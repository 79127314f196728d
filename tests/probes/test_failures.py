import pytest

from support import networks
from support.workdir import planted

LIMITS = {"timeout_s": 2, "memory_mb": 300}


@pytest.fixture(scope="module")
def run(shared_work):
    (shared_work / "broken").mkdir()
    (shared_work / "broken/onnxruntime.py").write_text("raise ImportError('libmissing.so is missing')")
    (shared_work / "onnxruntime.py").write_text("raise SystemExit('the working directory was imported')")
    shared_work.env["PYTHONPATH"] = str(shared_work / "broken")
    versions = [
        "1.19",
        *map(planted, ("segfault", "hang", "hog")),
        {"name": "broken", "version": "1.19", "env": {"PYTHONPATH": "broken"}},
        {"name": "no-switch", "version": "1.19", "switches": {"cpu_arena": False}},
    ]
    return shared_work.configure(
        frameworks={"onnxruntime": versions, "opencv": [{"version": "4.5.5", "switches": {"winograd": False}}]},
        models={"m": networks.convolutions()},
        probes=["outputs", "latency"],
        limits=LIMITS,
        timing={"budget_s": 6},
    ).snakemake()


@pytest.mark.parametrize(
    ("version", "status", "message"),
    [
        ("segfault", "crashed", "SIGSEGV"),
        ("hang", "timeout", "more than 2 s"),
        ("hog", "out_of_memory", "more than 300 MiB"),
        ("broken", "unavailable", "libmissing.so is missing"),
        ("4.5.5", "unavailable", "no switch `winograd`"),
    ],
)
def test_a_failure_is_a_status_with_its_cause_and_no_figure(run, version, status, message):
    case = run.case(version)
    assert (case["status"], case["latency_s"]) == (status, None)
    assert message in case["message"]


def test_the_others_are_still_timed_against_each_other(run):
    assert run.finding("latency", baseline="1.19", candidate="no-switch")["ratio"] > 0


def test_a_crash_is_a_regression_and_a_missing_library_is_not(run):
    assert run.finding("status", baseline="1.19", candidate="segfault")["verdict"] == "regressed"
    assert run.finding("status", baseline="1.19", candidate="broken")["verdict"] == "inconclusive"


def test_a_probe_that_dies_beside_others_is_tried_again_alone(work):
    work.configure(
        frameworks={"onnxruntime": [planted("killed_once")]}, models={"m": networks.tiny()}, probes=["outputs"]
    )
    case = work.snakemake().case("killed_once")
    assert case["status"] == "ok"
    assert "ran when alone" in case["warnings"][0]


def test_with_no_limits_a_runaway_is_stopped_before_the_machine_is_full(work):
    work.env["SLURM_MEM_PER_NODE"] = "700"  # as inside an allocation
    work.configure(frameworks={"onnxruntime": [planted("hog")]}, models={"m": networks.tiny()}, probes=["outputs"])
    case = work.snakemake().case("hog")
    assert case["status"] == "out_of_memory"
    assert "as memory ran out" in case["message"]


def test_versions_that_do_not_fit_together_alternate_and_say_so(work):
    work.env["SLURM_MEM_PER_NODE"] = "700"
    frameworks = {"onnxruntime": [planted("a", "hold=350"), planted("b", "hold=350")]}
    work.configure(frameworks=frameworks, models={"m": networks.tiny()}, probes=["latency"], timing={"budget_s": 1})
    assert [case["status"] for case in work.snakemake().report["cases"]] == ["ok", "ok"]
    assert work.results("latency")[0]["schedule"] == "processes"
    assert any("don't fit in memory together" in warning for warning in work.case("a")["warnings"])


@pytest.mark.parametrize(
    ("fault", "words"),
    [("import_segfault", "during the import"), ("late_segfault=200", "crashes when repeated: SIGSEGV")],
)
def test_a_crash_fails_the_gate_wherever_it_happens(work, fault, words):
    versions = ["1.19", planted("new", fault)]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["memory", "leak"])
    work.update(leak={"budget_s": 2}).inferdiff("run", expect=[1])
    assert work.finding("status")["verdict"] == "regressed"
    assert words in work.finding("status")["summary"]
