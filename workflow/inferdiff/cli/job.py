"""The program behind every rule: `job STEP OUTPUT`. It looks its work up in the plan, so no user's text
ever passes through a shell. Each step imports only what it needs, since there are thousands of jobs."""

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from inferdiff.errors import exit_on_error, progress
from inferdiff.files import read_record, write_record
from inferdiff.host import machine, processes, sharing
from inferdiff.measure.launch import JobContext
from inferdiff.plan import resources, runs
from inferdiff.plan.records import Job, Plan
from inferdiff.plan.runs import RunFolder
from inferdiff.records.explanation import Explanation


def _environment(folder: RunFolder, plan: Plan, output: Path) -> None:
    from inferdiff.envs import provide

    wanted = next(one for path, one in plan.environments.items() if Path(path).name == output.name)
    progress(f"preparing {wanted.request.stem}")
    write_record(output, provide.fetch(wanted.request, plan.config.installer, wanted.where))


def _compile(folder: RunFolder, plan: Plan, output: Path) -> None:
    from inferdiff.envs import installed, provide

    receipt = read_record(Path(installed.of_toolchain(str(output))), installed.InstallRecord)
    provide.compile_source(receipt, int(os.environ.get("OMP_NUM_THREADS", 1)), on_node=plan.cluster)
    write_record(output, receipt)


def _model(folder: RunFolder, plan: Plan, output: Path) -> None:
    from inferdiff.models.prepare import prepare

    prepare(plan.models[str(output)], str(output))


@contextlib.contextmanager
def _context(plan: Plan, job: Job, output: Path) -> Iterator[JobContext]:
    progress(job.title)
    granted_mb = (machine.granted_bytes() or 0) // machine.MIB
    can_grow = plan.cluster and 0 < granted_mb < resources.memory_mb(plan, job, resources.LAST_ATTEMPT)
    with (
        output.with_suffix(".log").open("wb", buffering=0) as log,
        sharing.card() if job.on_cuda else contextlib.nullcontext() as card,
    ):
        yield JobContext(plan, log, card, can_grow)


def _measure(folder: RunFolder, plan: Plan, output: Path) -> None:
    from inferdiff.measure import latency, single

    job = plan.jobs[str(output)]
    with _context(plan, job, output) as context:
        write_record(
            output, latency.run(context, job) if job.kind == "latency" else single.run(context, job), compact=True
        )


def _judge(folder: RunFolder, plan: Plan, output: Path) -> None:
    from inferdiff.explain import jobs
    from inferdiff.judge import evidence, verdicts

    processes.collect_rarely()
    findings = verdicts.judge(plan, evidence.read(plan))
    write_record(folder.agenda, jobs.agenda(plan, findings), compact=True)
    write_record(folder.judged, findings, compact=True)


def _explain(folder: RunFolder, plan: Plan, output: Path) -> None:
    from inferdiff.explain import jobs

    job = read_record(folder.agenda, jobs.FollowUps).jobs[str(output)]
    result: Explanation
    with _context(plan, job, output) as context:
        try:
            if job.kind == "switches":
                from inferdiff.explain import switches

                result = switches.run(context, job)
            else:
                from inferdiff.explain import nodes

                result = nodes.run(context, job, output.with_suffix(""))
        except Exception as error:  # whatever it was, the verdicts stand and deserve their report
            context.log.write(traceback.format_exc().encode())
            result = Explanation(failure=f"{type(error).__name__}: {error}")
            with folder.retry.open("a") as retry:
                retry.write(f"{output}\n")
    write_record(output, result, compact=True)


def _report(folder: RunFolder, plan: Plan, output: Path) -> None:
    from inferdiff.report import write

    processes.collect_rarely()
    write.reports(folder)


_STEPS = {step.__name__[1:]: step for step in (_environment, _compile, _model, _measure, _judge, _explain, _report)}


def main() -> None:
    processes.die_with_parent()
    step, output = sys.argv[1:]
    folder = RunFolder(Path(os.environ[runs.VARIABLE]))
    with exit_on_error(copy_to=folder.errors):
        plan = folder.read_plan()
        os.environ["INFERDIFF_CACHE"] = plan.cache
        _STEPS[step](folder, plan, Path(output))


if __name__ == "__main__":
    main()
