"""Runs a program once more, in a process of its own, to list the files that its results depend on."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from inferdiff import locations
from inferdiff.files import digest, read_record
from inferdiff.probes.launch import JobContext, Launch, prepare
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.measurement import Measurement
from inferdiff.records.model import PreparedModel
from inferdiff.records.task import Subject
from inferdiff.system import OS, sharing
from inferdiff.workloads import reads

UNTRACED = "The files that it reads could not be listed, so the next run measures it again."
_COMPILED = re.compile(r"__pycache__/([^/]+?)\.[^/.]+(\.opt-\d)?\.pyc$")


def _within(path: str, folders: Iterable[str | Path]) -> bool:
    return any(Path(path).is_relative_to(os.path.abspath(folder)) for folder in folders)


def is_program(subject: Subject) -> bool:
    return read_record(Path(subject.model), PreparedModel).model.is_program


def name_of(subject: Subject) -> str:
    return digest(subject.environment, subject.target, subject.variables)


def _homes(launch: Launch) -> list[Path]:
    return [folder for folder in (Path.cwd(), Path(launch.path).absolute().parent) if folder != Path(folder.anchor)]


def _is_ours(launch: Launch, path: str, *others: str) -> bool:
    ours = (locations.PACKAGE, locations.cache(), locations.STATE, Path(launch.subject.model).parent)
    return _within(path, [*others, *ours]) and not _within(path, [locations.TREES])


def is_in_project(launch: Launch, path: str, scratch: str) -> bool:
    return _within(path, _homes(launch)) and not _is_ours(launch, path, scratch)


def _own_files(launch: Launch, uses: dict[str, list[str]], others: list[str]) -> tuple[list[str], list[str]]:
    """Those that it read, and those that it only looked for. What it writes itself is a result, and no cause."""
    homes, results = _homes(launch), {*uses["written"], *uses["made"]}

    def kept(paths: Iterable[str]) -> set[str]:
        own = (path for path in paths if not _is_ours(launch, path, *others) and path.isprintable())
        return {
            os.path.relpath(path) if _within(path, [Path.cwd()]) else path
            for path in own
            if path not in results and (_within(path, homes) or not _within(path, OS.system_folders()))
        }

    read = kept(_COMPILED.sub(r"\1.py", path) for path in uses["read"])
    return sorted(read), sorted(path for path in kept(uses["sought"]) - read if "__pycache__" not in path)


def used_files(launch: Launch, as_proof: bool = False) -> tuple[list[str], list[str]] | None:
    """Those that it read and those that it only looked for, if they can be listed.

    `as_proof`, the program has to run, and the files that it writes count too.
    """
    with suppress(ProbeError), ProbeProcess(launch) as probe:
        probe.ready()
        count = max(len(launch.model.samples), 1)
        traced = probe.call("trace", steps=count + 1, count=count)
        if traced["uses"] and (traced["ran"] or not as_proof):
            uses = traced["uses"]
            if as_proof:
                uses |= {"read": [*uses["read"], *uses["written"], *uses["made"]], "written": [], "made": []}
            return _own_files(launch, uses, [*traced["folders"], probe.scratch.name])
    return None


def list_files(context: JobContext, measured: Measurement) -> bool:
    """Once for each environment and target. False where they could not be listed."""
    assert measured.origin.reads is not None
    subject, has_hung = measured.origin.settings, "timeout" in measured.statuses
    path = Path(measured.origin.reads, f"{name_of(subject)}.json")
    with sharing.machine(alone=True):
        if path.exists() or (launch := prepare(context, subject)).unavailable:
            return True
        files = None if has_hung else used_files(launch)
        reads.note(path, *(files or (None, [])))
        return bool(files or has_hung)
