"""Runs a program once more, in a process of its own, to list the files that its results depend on."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from inferdiff import locations
from inferdiff.files import digest
from inferdiff.probes.launch import JobContext, Launch, prepare
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.measurement import Measurement
from inferdiff.system import OS, sharing
from inferdiff.workloads import reads

UNTRACED = "The files that it reads could not be listed, so the next run measures it again."
_COMPILED = re.compile(r"__pycache__/([^/]+?)\.[^/.]+(\.opt-\d)?\.pyc$")


def _within(path: str, folders: Iterable[str | Path]) -> bool:
    return any(Path(path).is_relative_to(os.path.abspath(folder)) for folder in folders)


def _own_files(launch: Launch, uses: dict[str, list[str]], others: list[str]) -> tuple[list[str], list[str]]:
    """Those that it read, and those that it only looked for. What it writes itself is a result, and no cause."""
    written = (locations.cache(), locations.RESULTS, locations.STATE, locations.REPORTS)
    ours = [*others, *map(str, (locations.PACKAGE, *written))]
    homes = [folder for folder in (Path.cwd(), Path(launch.path).absolute().parent) if folder != Path(folder.anchor)]

    def kept(paths: Iterable[str]) -> set[str]:
        own = (path for path in paths if not _within(path, ours) and path.isprintable())
        return {
            os.path.relpath(path) if _within(path, [Path.cwd()]) else path
            for path in own
            if path not in uses["written"] and (_within(path, homes) or not _within(path, OS.system_folders()))
        }

    read = kept(_COMPILED.sub(r"\1.py", path) for path in uses["read"])
    return sorted(read), sorted(path for path in kept(uses["sought"]) - read if "__pycache__" not in path)


def list_files(context: JobContext, measured: Measurement) -> bool:
    """Once for each environment and target. False where it is a program whose files could not be listed."""
    if measured.origin.reads is None:
        return True
    subject, has_hung = measured.origin.settings, "timeout" in measured.statuses
    path = Path(measured.origin.reads, f"{digest(subject.environment, subject.target, subject.variables)}.json")
    with sharing.machine(alone=True):
        if path.exists() or (launch := prepare(context, subject)).unavailable:
            return True
        files = None
        with suppress(ProbeError):
            if not has_hung:
                with ProbeProcess(launch) as probe:
                    probe.ready()
                    count = max(len(launch.model.samples), 1)
                    traced = probe.call("trace", steps=count + 1, count=count)
                    others = [*traced["folders"], probe.scratch.name]
                    files = traced["uses"] and _own_files(launch, traced["uses"], others)
        reads.note(path, *(files or (None, [])))
        return bool(files or has_hung)
