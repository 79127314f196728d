import re
import shlex
import subprocess
import tempfile

import psutil
import pytest

from inferdiff.envs import install
from inferdiff.envs.lock import Request, find_lock
from support import networks
from support.workdir import BIN, ROOT, planted, wait_for

pytestmark = pytest.mark.alone
SCRIPT = ROOT / "tests/support/slurm.sh"
SUBMIT = [BIN / "snakemake", "--snakefile", ROOT / "Snakefile", "--profile", ROOT / "profiles/slurm"]
SUBMIT += [
    "--slurm-init-seconds-before-status-checks",
    "1",
    "--seconds-between-status-checks",
    "1",
    "--latency-wait",
    "5",
]
NO_NETWORK = dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:9") | {
    "no_proxy": "",
    "NO_PROXY": "",
}


def configure(work):
    python = install.install(find_lock(Request("onnxruntime", "release", "onnxruntime-1.19")), "rattler", "onnxruntime")
    versions = [{"name": "own", "python": str(python / "bin/python")}, planted("wait"), planted("hungry", "hold=100")]
    return work.configure(
        frameworks={"onnxruntime": versions},
        models={"m": networks.convolutions()},
        probes=["outputs", "memory", "latency"],
        tolerance={"latency": 0.5, "startup_floor_s": 5},
        slurm={"cpu_partition": "main", "gpu_partition": "gpu"},
    )


def records(work):
    listing = work.call(["scontrol", "--oneliner", "show", "jobs"], [0]).stdout
    return [dict(re.findall(r"(?:^| )([A-Za-z/]+)=(\S*)", line)) for line in listing.splitlines()]


@pytest.fixture(scope="module")
def cluster(program):
    for name in ("slurmctld", "slurmd", "sbatch", "munged"):
        program(name)
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:  # short, as it holds sockets
        try:
            exports = shlex.split(subprocess.check_output([SCRIPT, "start", folder], text=True))[1:]
            yield dict(word.split("=", 1) for word in exports)
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)


def on_cluster(work, cluster):
    work.env |= cluster | {"PATH": cluster["PATH"].replace("$PATH", work.env["PATH"])}
    return work


@pytest.fixture(scope="module")
def run(cluster, shared_work):
    """Prepared, then run with no network, with one job cancelled in the middle of its probe."""
    work = configure(on_cluster(shared_work, cluster)).update(explain=True)
    work.inferdiff("prepare")
    assert work.results("outputs") == []
    work.env |= NO_NETWORK
    (work / "hold").touch()
    process = work.start(command=SUBMIT)
    try:
        probe = int(wait_for(lambda: (work / "waiting").exists() and (work / "waiting").read_text()))
        work.cancelled = psutil.Process(probe).parent().environ()["SLURM_JOB_ID"]
        work.call(["scancel", work.cancelled], [0])
        wait_for(lambda: not psutil.pid_exists(probe))
        (work / "hold").unlink()
        assert process.wait(240) == 0, (work / "started.log").read_text()[-5000:]
    finally:
        process.kill()
        work.call(["scancel", "--partition=main"], [0])
    return work


def test_the_findings_agree_with_a_local_runs(run, work):
    def verdicts(done):
        return {one["id"]: one["verdict"] for one in done.report["findings"]}

    assert verdicts(run) == verdicts(configure(work).snakemake())
    assert run.finding("peak_memory", baseline="own", candidate="hungry")["verdict"] == "regressed"


def test_a_cancelled_job_is_retried_with_more_and_the_report_is_whole(run):
    assert [case["status"] for case in run.report["cases"]] == ["ok"] * 3
    assert "No switch" in run.finding("peak_memory", baseline="own", candidate="hungry")["notes"][0]
    assert [job["JobId"] for job in records(run) if job["JobState"] == "CANCELLED"] == [run.cancelled]


def test_probes_are_grouped_cpu_jobs_hold_no_card_and_timing_is_alone(run):
    jobs = [job for job in records(run) if job["Partition"] == "main" and job["JobState"] == "COMPLETED"]
    [timing] = [job for job in jobs if "rule_timing" in job["Comment"]]
    assert (timing["OverSubscribe"], timing["NumCPUs"]) == ("NO", "8")
    assert len(jobs) == 3  # for six probes, the timing, and the ways out
    for job in jobs:
        assert "TresPerJob" not in job
        assert job is timing or job["EndTime"] <= timing["StartTime"] or job["StartTime"] >= timing["EndTime"]


def test_cuda_jobs_ask_for_one_card_and_decide_on_the_node(cluster, work):
    configure(on_cluster(work, cluster))
    work.update(targets=["cuda"], frameworks={"onnxruntime": work.config["frameworks"]["onnxruntime"][:1]}).call(
        SUBMIT, [0]
    )
    jobs = [job for job in records(work) if job["Partition"] == "gpu"]
    assert [(job["TresPerJob"], job["NodeList"], job["JobState"]) for job in jobs] == [
        ("gres:gpu:1", "localhost", "COMPLETED")
    ] * 2
    assert work.case("own")["message"] == "this ONNX Runtime was built without CUDA."
