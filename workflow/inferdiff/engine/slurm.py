"""Workarounds for Snakemake's SLURM plugins (executor 2.8, job step 0.6), which have no public way to do these.

Without them, a run waits for ever for a job that ended in a way the plugin does not know, `srun` loses SLURM_CONF,
a GPU type with a hyphen is refused, and Ctrl-C can take minutes and leave jobs behind.
"""

import asyncio
import os
import re
import shlex
import subprocess
import time
from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import Any

import snakemake_executor_plugin_slurm as slurm  # type: ignore[import-untyped]
import snakemake_executor_plugin_slurm_jobstep as jobstep  # type: ignore[import-untyped]
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry  # type: ignore[import-untyped]

from inferdiff.errors import CLUSTER_PREFIX, ERROR_PREFIX, UserError, tell
from inferdiff.system import processes

_SITE_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER")
_ENDED = ("BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT")
# SLURM keeps a job with such a reason in the queue, though it will never start it.
_NEVER_STARTS = re.compile(r"Partition(Time|Node)Limit|BadConstraints|Max\w+PerJob|launch.failed.requeued.held")
_MOST_BACKOFF = 4  # times the first pause between two checks
SILENCE_LIMIT_S = 1800
_plugin_gres = getattr(slurm, "set_gres_string", None)


def _site() -> dict[str, str]:
    return {name: os.environ[name] for name in _SITE_VARIABLES if name in os.environ}


def _gres(job: Any) -> str:
    model = job.resources.get("gpu_model")
    if model and not job.resources.get("gres"):
        return " --gpus=" + shlex.quote(f"{model}:{job.resources.get('gpu') or 1}")
    return str(_plugin_gres and _plugin_gres(job))


def _outputs(job: Any) -> set[tuple[str, int]]:
    """Those that exist, each with its time stamp. An earlier run's outputs stay until the job starts on its node."""
    return {(str(path), os.stat(path).st_mtime_ns) for path in job.output if os.path.exists(path)}


def _start_step(command: str, env: dict[str, str], **options: Any) -> subprocess.Popen[Any]:
    return subprocess.Popen(command, env=env | _site(), **options)


class Executor(slurm.Executor):  # type: ignore[misc]
    """Asks the controller about every job that the plugin goes on waiting for."""

    def __init__(self, workflow: Any, logger: Any) -> None:
        self.ended: dict[str, tuple[float, str | None]] = {}  # when a job was first seen to be over, and its state
        self.old_outputs: dict[str, set[tuple[str, int]]] = {}
        self.reported: set[str] = set()
        self.silent_since: float | None = None
        self._first_pause_s = workflow.executor_settings.init_seconds_before_status_checks
        site = _site()
        if "SLURM_JOB_ID" in os.environ:  # the plugin would clear these itself, and the site's with them
            slurm.delete_slurm_environment()
            os.environ.update(site)
        super().__init__(workflow, logger)

    def _command(self, program: str, *flags: str) -> subprocess.CompletedProcess[str]:
        clusters = ",".join(self._submitted_job_clusters)
        command = [program, f"--name={self.run_uuid}", *flags, *([f"--clusters={clusters}"] if clusters else [])]
        # A user's defaults, such as SQUEUE_PARTITION, would hide some of our jobs.
        variables = {name: value for name, value in os.environ.items() if not name.startswith(program.upper() + "_")}
        try:
            return processes.run(command, env=variables, timeout_s=60)
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(command, 1, "", "no answer in a minute")

    def _queue(self) -> dict[str, list[str]] | None:
        """The state and reason of each job that the controller remembers, or None if it does not answer."""
        done = self._command("squeue", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r")
        if done.returncode == 0:
            self.silent_since = None
            rows = (line.split("|", 2) for line in done.stdout.splitlines())
            return {row[0]: row[1:] for row in rows if len(row) == 3}
        self.silent_since = self.silent_since or time.monotonic()
        if time.monotonic() - self.silent_since < SILENCE_LIMIT_S:
            return None
        message = (
            f"squeue has failed for {SILENCE_LIMIT_S / 60:.0f} minutes: {processes.last_lines(done.stderr, 1)}. "
            f"Once SLURM is back, run `scancel --name={self.run_uuid}`, and then the same command again."
        )
        tell(ERROR_PREFIX, message)
        raise WorkflowError(message)

    def _settle(self, submitted: Any, state: str | None, reason: str) -> None:
        """Reports the job if it is over."""
        number = submitted.external_jobid
        if state == "PENDING" and _NEVER_STARTS.search(reason):
            processes.run(["scancel", number])
            self.report_job_error(submitted, f"SLURM will never start job {number}: {reason}. Try another partition.")
        elif state not in (None, "COMPLETED", *_ENDED):
            self.ended.pop(number, None)
        elif number not in self.ended:  # the plugin gets one more look, and SLURM the time to requeue it
            self.ended[number] = time.monotonic(), state
            self.next_seconds_between_status_checks = self._first_pause_s
        else:
            since, last_state = self.ended[number]
            state = state or last_state
            written = _outputs(submitted.job) - self.old_outputs[number]
            if state == "COMPLETED" or (state is None and len(written) == len(submitted.job.output)):
                self.report_job_success(submitted)
            elif state is not None:
                self.report_job_error(submitted, f"SLURM job {number} ended as {state}.")
            elif time.monotonic() - since > self.workflow.execution_settings.latency_wait:  # for a slow shared disk
                self.report_job_error(submitted, f"SLURM has forgotten job {number}, which left no result.")

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        def unreported() -> list[Any]:
            return [submitted for submitted in active_jobs if submitted.external_jobid not in self.reported]

        # What the plugin yields is ignored: when one status query fails, it yields nothing and so forgets every job.
        async for _ in super().check_active_jobs(active_jobs):
            pass
        if unreported() and (queue := self._queue()) is not None:
            for submitted in unreported():
                self._settle(submitted, *queue.get(submitted.external_jobid, (None, "")))
        for submitted in unreported():
            yield submitted

    def report_job_submission(self, job_info: Any, **options: Any) -> None:
        self.old_outputs[job_info.external_jobid] = _outputs(job_info.job)
        tell(CLUSTER_PREFIX, f"Job {job_info.job.jobid} has been submitted with SLURM jobid {job_info.external_jobid}.")
        super().report_job_submission(job_info, **options)

    def report_job_success(self, job_info: Any) -> None:
        self.reported.add(job_info.external_jobid)
        super().report_job_success(job_info)

    def report_job_error(self, job_info: Any, msg: str | None = None, **options: Any) -> None:
        self.reported.add(job_info.external_jobid)
        if job_info.job.attempt > job_info.job.restart_times:  # no retry is left, so the user has to hear of it
            cause = (msg or "A SLURM job failed.").partition("sbatch call:")[0].partition("Detailed failure")[0]
            log = (job_info.aux or {}).get("slurm_logfile")
            advice = "Check `slurm:` in the config." if not log or not os.path.exists(log) else f"Its log is {log}."
            tell(ERROR_PREFIX, f"{' '.join(cause.split())} {advice} The same command resumes the run.")
        super().report_job_error(job_info, msg=msg and msg + " ", **options)

    async def sleep(self) -> None:
        """The plugin backs off to three minutes, in which jobs age out and Ctrl-C is not heard."""
        deadline = time.monotonic() + min(self.next_seconds_between_status_checks, _MOST_BACKOFF * self._first_pause_s)
        while self.wait and time.monotonic() < deadline:
            await asyncio.sleep(0.1)

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        """By name, since the plugin's list lacks the jobs that it is submitting or checking just then."""
        self._job_submission_executor.shutdown(wait=True, cancel_futures=True)
        done = self._command("scancel")
        if done.returncode:
            tell(ERROR_PREFIX, f"the jobs could not be cancelled. Run `scancel --name={self.run_uuid}`.")


def _expect(owner: type, method: str, *names: str) -> None:
    code = getattr(getattr(owner, method, None), "__code__", None)
    if code is None or not set(names) <= set(code.co_names):
        raise UserError(
            f"this version of {owner.__module__} has changed `{method}`, which inferdiff relies on. "
            "Install snakemake-executor-plugin-slurm==2.8.0 and snakemake-executor-plugin-slurm-jobstep==0.6.1."
        )


def install() -> None:
    """To be called while the Snakefile is read, on the login node and on every other node."""
    _expect(slurm.Executor, "__init__", "delete_slurm_environment")
    _expect(slurm.Executor, "__post_init__", "run_uuid", "_job_submission_executor", "_submitted_job_clusters")
    _expect(slurm.Executor, "run_job", "set_gres_string")
    _expect(slurm.Executor, "check_active_jobs", "report_job_success", "report_job_error")
    _expect(slurm.Executor, "_wait_for_jobs", "check_active_jobs", "sleep", "wait")
    _expect(slurm.Executor, "cancel", "cancel_jobs")
    _expect(jobstep.Executor, "run_job", "subprocess", "Popen")
    ExecutorPluginRegistry().get_plugin("slurm").executor = Executor
    slurm.set_gres_string = _gres
    jobstep.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": _start_step})
