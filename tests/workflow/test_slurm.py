"""Whole runs on a private cluster. tests/cli/test_cluster.py has the ways in which one job can end."""

import signal
from contextlib import contextmanager

import psutil
import pytest

from inferdiff.envs import install
from inferdiff.envs.lock import Request, find_lock
from support import cluster as private
from support import networks
from support.workdir import BIN, ROOT, planted, wait_for

pytestmark = pytest.mark.alone
SNAKEMAKE = [BIN / "snakemake", "--snakefile", ROOT / "Snakefile", *private.PROFILE]
INFERDIFF = [BIN / "inferdiff", "run", *private.PROFILE]
NO_NETWORK = dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:9") | {
    "no_proxy": "",
    "NO_PROXY": "",
}


def own():
    prefix = install.install(find_lock(Request("onnxruntime", "release", "onnxruntime-1.19")), "rattler", "onnxruntime")
    return {"name": "own", "python": str(prefix / "bin/python")}


def configure(work):
    return work.configure(
        frameworks={"onnxruntime": [own(), planted("wait"), planted("hungry", "hold=100")]},
        models={"m": networks.convolutions()},
        probes=["outputs", "memory", "latency"],
        tolerance={"latency": 0.5, "startup_floor_s": 5},
        slurm={"cpu_partition": "main", "gpu_partition": "gpu"},
    )


def configure_one_job(work, **slurm):
    frameworks = {"onnxruntime": [planted("wait")]}
    return work.configure(frameworks=frameworks, models={"m": networks.convolutions()}, probes=["outputs"], slurm=slurm)


@pytest.fixture(scope="module")
def cluster(program):
    with private.started(program) as started:
        yield started


@contextmanager
def held(cluster, work, command, *flags):
    """A run whose first job waits in the middle of its probe. Yields the run, and the number of that job."""
    (work / "hold").touch()
    process = work.start(*flags, command=command)
    try:
        probe = int(wait_for(lambda: (work / "waiting").exists() and (work / "waiting").read_text()))
        [job] = cluster.jobs(work, JobState="RUNNING")
        yield process, job["JobId"], lambda: wait_for(lambda: not psutil.pid_exists(probe))
    finally:
        process.kill()
        for job in cluster.jobs(work, JobState="RUNNING") + cluster.jobs(work, JobState="PENDING"):
            cluster.call("scancel", job["JobId"])


def finishes(process, work):
    (work / "hold").unlink()
    assert process.wait(300) == 0, (work / "started.log").read_text()[-5000:]


@pytest.fixture(scope="module")
def run(cluster, shared_work):
    """Prepared, then run with no network, with one job cancelled in the middle of its probe."""
    work = configure(cluster.adopt(shared_work)).update(explain=True)
    work.inferdiff("prepare")
    assert work.results("outputs") == []
    work.env |= NO_NETWORK
    with held(cluster, work, SNAKEMAKE) as (process, work.cancelled, probe_ends):
        cluster.call("scancel", work.cancelled)
        probe_ends()
        finishes(process, work)
    return work


def test_the_findings_agree_with_a_local_runs(run, work):
    def verdicts(done):
        """The timing does not go on until the tail and the CPU time are decided, so only a regression counts there."""
        return {
            finding["id"]: finding["verdict"]
            for finding in done.report["findings"]
            if finding["aspect"] not in ("latency_p99", "cpu_time") or finding["verdict"] == "regressed"
        }

    assert verdicts(run) == verdicts(configure(work).snakemake())
    assert run.finding("peak_memory", baseline="own", candidate="hungry")["verdict"] == "regressed"


def test_a_cancelled_job_is_retried_with_more_and_the_report_is_whole(cluster, run):
    assert [case["status"] for case in run.report["cases"]] == ["ok"] * 3
    assert "No switch" in run.finding("peak_memory", baseline="own", candidate="hungry")["notes"][0]
    [cancelled] = cluster.jobs(run, JobState="CANCELLED")
    [retried] = cluster.jobs(run, JobState="COMPLETED", Comment=cancelled["Comment"])
    assert cancelled["JobId"] == run.cancelled
    assert retried["TimeLimit"] > cancelled["TimeLimit"]


def test_probes_are_grouped_cpu_jobs_hold_no_gpu_and_timing_is_alone(cluster, run):
    jobs = cluster.jobs(run, JobState="COMPLETED", Partition="main")
    [timing] = [job for job in jobs if "rule_latency" in job["Comment"]]
    assert (timing["OverSubscribe"], timing["NumCPUs"]) == ("NO", "8")
    assert len(jobs) == 3  # for six probes, the timing, and the search for a workaround
    for job in jobs:
        assert "TresPerJob" not in job
        assert job is timing or job["EndTime"] <= timing["StartTime"] or job["StartTime"] >= timing["EndTime"]


def test_cuda_jobs_ask_for_one_gpu_of_a_type_with_a_hyphen_and_decide_on_the_node(cluster, work):
    configure(cluster.adopt(work)).update(targets=["cuda"], frameworks={"onnxruntime": [own()]})
    work.update(slurm={"gpu_partition": "gpu", "gpu_model": "v100-32"}).call(SNAKEMAKE, [0])
    assert [(job["Partition"], job["TresPerJob"], job["JobState"]) for job in cluster.jobs(work)] == [
        ("gpu", "gres:gpu:v100-32:1", "COMPLETED")
    ] * 2
    assert work.case("own")["message"] == "this ONNX Runtime was built without CUDA."


@pytest.mark.parametrize(
    ("command", "number"),
    [
        pytest.param(SNAKEMAKE, signal.SIGTERM, id="snakemake-TERM"),
        pytest.param(INFERDIFF, signal.SIGHUP, id="inferdiff-HUP", marks=pytest.mark.slow),
        pytest.param(SNAKEMAKE, signal.SIGHUP, id="snakemake-HUP", marks=pytest.mark.slow),
        pytest.param(SNAKEMAKE, signal.SIGINT, id="snakemake-INT", marks=pytest.mark.slow),
        pytest.param(INFERDIFF, signal.SIGTERM, id="inferdiff-TERM", marks=pytest.mark.slow),
        pytest.param(INFERDIFF, signal.SIGINT, id="inferdiff-INT", marks=pytest.mark.slow),
    ],
)
def test_a_signal_ends_the_run_and_cancels_its_jobs(cluster, work, command, number):
    with held(cluster, configure_one_job(cluster.adopt(work)), command) as (process, _, probe_ends):
        process.send_signal(number)
        assert process.wait(60) == (128 + number if command is INFERDIFF else 1)
        probe_ends()
        wait_for(lambda: [job["JobState"] for job in cluster.jobs(work)] == ["CANCELLED"])
    assert "Traceback" not in (work / "started.log").read_text()
    assert work.results("outputs") == []


@pytest.mark.slow
def test_a_preempted_job_ends_in_a_report(cluster, work):
    configure_one_job(cluster.adopt(work), cpu_partition="scavenger")
    with held(cluster, work, SNAKEMAKE) as (process, _, probe_ends):
        cluster.preempt()
        probe_ends()
        finishes(process, work)
    assert [job["JobState"] for job in cluster.jobs(work)] == ["PREEMPTED", "COMPLETED"]
    assert work.case("wait")["status"] == "ok"


@pytest.mark.slow
def test_a_job_that_sacct_calls_cancelled_by_a_user_ends_in_a_report(cluster, work):
    answers = cluster.with_accounting(configure_one_job(cluster.adopt(work)))
    with held(cluster, work, SNAKEMAKE, "--slurm-status-command", "sacct") as (process, job, probe_ends):
        cluster.call("scancel", job)
        probe_ends()
        finishes(process, work)
    assert f"{job}|CANCELLED by 1000" in answers.read_text()
    assert work.case("wait")["status"] == "ok"


@pytest.mark.slow
def test_a_job_that_aged_out_ends_in_a_report_where_there_is_no_accounting(program, work):
    """At so low a MinJobAge, the plugin turns to sacct, which fails here."""
    with private.started(program, min_job_age_s=2) as cluster:
        with held(cluster, configure_one_job(cluster.adopt(work)), SNAKEMAKE) as (process, _, _):
            process.send_signal(signal.SIGSTOP)
            (work / "hold").unlink()
            wait_for(lambda: not cluster.jobs(work))
            process.send_signal(signal.SIGCONT)
            assert process.wait(120) == 0
        assert work.case("wait")["status"] == "ok"


@pytest.mark.slow
def test_a_partition_that_does_not_exist_is_one_clear_error(cluster, work):
    done = configure_one_job(cluster.adopt(work), cpu_partition="mian").call(INFERDIFF, [2])
    [error] = [line for line in done.stderr.splitlines() if line.startswith("inferdiff: ")]
    assert "invalid partition specified: mian" in error


def test_a_function_is_measured_under_load_on_a_node_and_is_then_current(cluster, work):
    program = "import onnxruntime\nsession = onnxruntime.InferenceSession('m.onnx')\n\ndef f(line):\n    return line\n"
    cluster.adopt(work).write({"app.py": program, "m.onnx": networks.tiny(), "lines.txt": "a\nb"}).configure(
        frameworks={"onnxruntime": ["1.19"]},
        models={"f": {"path": "app.py:f", "samples": "lines.txt", "concurrency": 2}},
        probes=["outputs"],
        slurm={"cpu_partition": "main"},
    )
    work.call(INFERDIFF, [0])
    assert (work.case("1.19")["status"], work.case("1.19")["callers"]) == ("ok", 2)
    submitted = len(cluster.jobs(work))
    work.call(INFERDIFF, [0])
    assert len(cluster.jobs(work)) == submitted >= 2
