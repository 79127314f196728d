"""The program behind every rule: `job RUN_FOLDER STEP OUTPUT LOG`.

It reads its work from a file in the run's folder, so no user's text passes through a shell. Each step imports
only what it needs.
"""

import os
import sys
import traceback
from pathlib import Path

from inferdiff import secrets
from inferdiff.engine.folder import RunFolder
from inferdiff.errors import FINISHED_PREFIX, WARNING_PREFIX, UnavailableError, exit_on_error, progress, tell
from inferdiff.files import read_record, write_record, write_text
from inferdiff.records.job import EnvironmentJob, ModelJob
from inferdiff.system import OS, machine, processes


def _environment(folder: RunFolder, output: Path, log: Path) -> None:
    from inferdiff.envs import provide
    from inferdiff.envs.installed import InstallRecord

    job = read_record(folder.job(output), EnvironmentJob[InstallRecord])
    progress(title := f"preparing {job.record.request.title}")
    provide.install_record(job.record)
    write_text(output, f"{job.result}\n")
    tell(FINISHED_PREFIX, title)


def _compile(folder: RunFolder, output: Path, log: Path) -> None:
    from inferdiff.envs import provide
    from inferdiff.envs.installed import InstallRecord

    job = read_record(folder.job(output), EnvironmentJob[InstallRecord])
    os.environ["INFERDIFF_CACHE"] = job.cache
    try:
        provide.compile_source(job.record, int(os.environ.get("OMP_NUM_THREADS", 1)), on_node=job.cluster)
    except UnavailableError as error:  # The other versions are still measured.
        log.write_text(f"{error}\n", "utf-8")
        tell(WARNING_PREFIX, str(error))
    write_text(output, f"{job.result}\n")


def _model(folder: RunFolder, output: Path, log: Path) -> None:
    from inferdiff.workloads.prepare import prepare

    job = read_record(folder.job(output), ModelJob)
    for record in job.pending:
        prepare(job.models[record], record)
    write_text(output, "".join(f"{record}\n" for record in job.models))


def _charts(folder: RunFolder, output: Path, log: Path) -> None:
    from inferdiff.report import charts

    charts.script()
    write_text(output, "")


def _measure(folder: RunFolder, output: Path, log: Path) -> None:
    from inferdiff.engine import tasks

    tasks.run(folder, output, log)


def _suspects(folder: RunFolder, output: Path, log: Path) -> None:
    from inferdiff.hunt import merge

    write_record(output, merge.suspects(folder.read_plan().searches.values()), compact=True)


def _judge(folder: RunFolder, output: Path, log: Path) -> None:
    from inferdiff.engine import judging

    judging.judge(folder, output)


def _report(folder: RunFolder, output: Path, log: Path) -> None:
    from inferdiff.engine import judging

    judging.report(folder, output.parent)


_STEPS = {
    step.__name__[1:]: step for step in (_environment, _compile, _model, _charts, _measure, _suspects, _judge, _report)
}


def main() -> None:
    OS.set_up()
    OS.die_with_parent()
    processes.collect_rarely()
    sys.excepthook = lambda *error: sys.stderr.write(secrets.scrub("".join(traceback.format_exception(*error))))
    run_folder, step, output, log = sys.argv[1:]
    folder = RunFolder(Path(run_folder))
    Path(log).touch()
    with exit_on_error(copy_to=[folder.errors, Path(log)]):
        machine.check_scratch()
        _STEPS[step](folder, Path(output), Path(log))


if __name__ == "__main__":
    main()
