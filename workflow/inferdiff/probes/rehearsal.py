"""A short first run of a program, which finds the caches that would make one version stand in for another."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct, structs

from inferdiff.files import read_if_whole, write_record
from inferdiff.probes import tracing
from inferdiff.probes.launch import JobContext, Launch, prepare
from inferdiff.probes.patience import Patience
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.task import Subject
from inferdiff.system import sharing

_LONGEST_S = 60  # A program that never ends is for the probes to report.


class Rehearsal(Struct):
    caches: list[str] = []  # the files and folders of the project that it looks for, and makes where they are missing
    remembers: bool = False  # whether it answers a sample that it has met before without the framework


def _remove(paths: Iterable[str]) -> None:
    for path in paths:
        with suppress(OSError):
            shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)


def _rehearse(launch: Launch) -> Rehearsal:
    found = Rehearsal()
    with suppress(ProbeError), ProbeProcess(launch) as probe:
        probe.ready()
        seen = probe.call("rehearse", seconds=min(launch.limits.timeout_s, _LONGEST_S))
        found.remembers, uses = seen["remembers"], seen["uses"]
        made = [path for path in uses["made"] if tracing.is_in_project(launch, path, probe.scratch.name)]
        found.caches = [path for path in made if path in uses["sought"] or path in uses["read"]]
        _remove(found.caches)
    return found


def of(context: JobContext, subject: Subject) -> Rehearsal:
    """Once for each environment and target."""
    launch = prepare(structs.replace(context, patience=Patience()), subject)
    if launch.origin.reads is None or launch.unavailable:
        return Rehearsal()
    path = Path(launch.origin.reads, f"{tracing.name_of(subject)}.rehearsal")
    with sharing.machine(alone=True):
        if not (found := read_if_whole(path, Rehearsal)):
            write_record(path, found := _rehearse(launch))
    return found


@contextmanager
def leaving_no_caches(context: JobContext, subjects: Iterable[Subject]) -> Iterator[None]:
    """A program has the machine to itself, and the next version has to make its own caches."""
    programs = [subject for subject in subjects if tracing.is_program(subject)]
    if not programs:
        yield
        return
    with sharing.machine(alone=True):
        missing = [path for one in programs for path in of(context, one).caches if not os.path.lexists(path)]
        try:
            yield
        finally:
            _remove(missing)
