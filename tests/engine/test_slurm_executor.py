"""The workarounds for the SLURM plugins, under a workflow of one job on a private cluster."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support import cluster as private
from support.workdir import BIN, Workdir, wait_for

pytestmark = pytest.mark.alone
SNAKEFILE = """
from inferdiff.engine import slurm as cluster
cluster.install()
cluster.SILENCE_LIMIT_S = 2

rule job:
    output: "result"
    resources: mem_mb=100, runtime=5, **{resources}
    shell: "touch running; while [ -e hold ]; do sleep 0.1; done; touch result"
"""


@pytest.fixture(scope="module")
def cluster(program):
    with private.started(program) as started:
        yield started


@pytest.fixture
def forgetful_cluster(program):
    with private.started(program, min_job_age_s=3) as started:
        yield started


@contextmanager
def submitted(work, *flags, **resources):
    (work / "Snakefile").write_text(SNAKEFILE.format(resources=resources))
    (work / "hold").touch()
    process = work.start(*private.PROFILE, "--retries", "0", *flags, command=[BIN / "snakemake"])
    try:
        yield process
    finally:
        process.kill()
        (work / "hold").unlink(missing_ok=True)


def running(cluster, work):
    wait_for((work / "running").exists)
    return cluster.jobs(work, JobState="RUNNING")[0]["JobId"]


def error(process, work):
    assert process.wait(90) == 1
    [line] = [line for line in (work / "started.log").read_text().splitlines() if line.startswith("inferdiff: ")]
    return line


@pytest.mark.slow
def test_a_job_that_aged_out_has_succeeded_only_if_it_wrote_its_result(forgetful_cluster, tmp_path):
    cluster = forgetful_cluster
    done, lost = (cluster.adopt(Workdir(tmp_path / name)) for name in ("done", "lost"))
    (lost / "result").write_text("from an earlier run")
    with submitted(done) as first, submitted(lost, "--forceall", slurm_extra="--hold") as second:
        running(cluster, done)
        wait_for(lambda: "has been submitted" in (lost / "started.log").read_text())
        number = cluster.jobs(lost)[0]["JobId"]
        for process in (first, second):
            process.send_signal(signal.SIGSTOP)
        (done / "hold").unlink()
        cluster.call("scancel", number)
        wait_for(lambda: not cluster.jobs(done) and not cluster.jobs(lost))
        for process in (first, second):
            process.send_signal(signal.SIGCONT)
        assert first.wait(90) == 0
        assert f"forgotten job {number}" in error(second, lost)


def test_a_job_that_was_preempted_and_not_requeued_has_failed(cluster, work):
    with submitted(cluster.adopt(work), slurm_partition="scavenger") as process:
        number = running(cluster, work)
        cluster.preempt()
        assert f"job {number} ended as PREEMPTED" in error(process, work)


@pytest.mark.slow
def test_a_job_that_sacct_calls_cancelled_by_a_user_has_failed(cluster, work):
    answers = cluster.with_accounting(cluster.adopt(work))
    with submitted(work, "--slurm-status-command", "sacct") as process:
        number = running(cluster, work)
        cluster.call("scancel", number)
        assert f"job {number} ended as CANCELLED" in error(process, work)
    assert f"{number}|CANCELLED by 1000" in answers.read_text()


@pytest.mark.parametrize(
    ("resources", "cause"),
    [
        ({"slurm_partition": "brief"}, "will never start job"),
        ({"gpu": 1, "gpu_model": "no-such; touch card"}, "Check `slurm:` in the config"),
    ],
)
def test_a_job_that_cannot_run_is_an_error_and_leaves_the_queue(cluster, work, resources, cause):
    with submitted(cluster.adopt(work), **resources) as process:
        assert cause in error(process, work)
    assert not cluster.jobs(work, JobState="PENDING")
    assert not list(work.path.glob("card*"))


@pytest.mark.slow
def test_a_requeued_job_is_waited_for_also_when_submitted_from_inside_a_job(cluster, work):
    cluster.adopt(work).env["SLURM_JOB_ID"] = "999"
    with submitted(work) as process:
        number = running(cluster, work)
        (work / "running").unlink()
        cluster.call("scontrol", "requeue", number)
        wait_for(lambda: cluster.jobs(work, JobState="PENDING"))
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(15)
        cluster.call("scontrol", "update", f"JobId={number}", "StartTime=now")
        assert running(cluster, work) == number
        (work / "hold").unlink()
        assert process.wait(90) == 0


@pytest.mark.slow
def test_a_controller_that_stays_silent_is_an_error(cluster, work):
    (work / "bin").mkdir()
    (work / "bin/squeue").write_text("#!/bin/sh\necho 'Unable to contact slurm controller' >&2; exit 1\n")
    (work / "bin/squeue").chmod(0o755)
    cluster.adopt(work).env["PATH"] = f"{work / 'bin'}:{cluster.variables['PATH']}"
    with submitted(work) as process:
        assert "Unable to contact slurm controller" in error(process, work)


def test_a_plugin_that_has_changed_is_refused(cluster, work):
    code = """
from inferdiff import errors
from inferdiff.engine import slurm as cluster
cluster.jobstep.Executor.run_job = lambda self, job: None
with errors.exit_on_error():
    cluster.install()
"""
    assert "has changed `run_job`" in cluster.adopt(work).call([sys.executable, "-c", code], [2]).stderr


def test_the_clusters_srun_refuses_to_look_for_another_controller(cluster, work):
    assert "refused" in cluster.adopt(work).call(["env", "--unset=SLURM_CONF", "srun", "--version"], [1]).stderr
