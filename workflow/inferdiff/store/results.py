"""Results by key: where a task's result is, and whether it still answers the task."""

import re
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from inferdiff import checksums, locations
from inferdiff.files import slug
from inferdiff.records.explanation import Explanation
from inferdiff.records.hunt import Searched
from inferdiff.records.job import PlannedTask
from inferdiff.records.measurement import Measurement
from inferdiff.records.settings import Limits
from inferdiff.records.task import Task
from inferdiff.records.timing import Alternation, Timing
from inferdiff.stats import stopping
from inferdiff.system.machine import MIB

R = TypeVar("R")
_NAMED_FILE = re.compile(rb'"(results[/\\][^"]+)"')


def path(task: Task, *names: str) -> str:
    return f"{locations.RESULTS}/{task.kind}/{'.'.join(map(slug, names))}.{task.subject.target}.{task.key}.json"


def named_files(content: bytes) -> set[str]:
    """The other files of the store that a record names, with slashes on every system."""
    return {name.decode().replace("\\\\", "/") for name in _NAMED_FILE.findall(content)}


def inputs_hash(model_record: str) -> str | None:
    return checksums.of_contents(Path(model_record).parent, but=Path(model_record).name)


@cache
def _is_whole_archive(name: str, changed_ns: int) -> bool:
    try:
        with zipfile.ZipFile(name) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError, NotImplementedError):
        return False


def _is_whole(name: str) -> bool:
    file = Path(name)
    if name.startswith(f"{locations.TENSORS.as_posix()}/"):
        return file.exists() and (file.suffix != ".npz" or _is_whole_archive(name, file.stat().st_mtime_ns))
    if name.startswith(f"{locations.RESULTS}/search/"):
        lead = Path(*file.parts[:4])  # The name is that of a lead's folder, or of a model or sample in it.
        return checksums.is_sealed(lead) and not checksums.is_damaged(lead)
    return not name.startswith(f"{locations.RESULTS}/nodes/") or (
        file.exists() and not checksums.is_damaged(file.parent)
    )


def read(planned: PlannedTask, kind: type[R]) -> R | None:
    """None where it is missing, or where it or a file that it names is damaged."""
    try:
        content = Path(planned.result).read_bytes()
        record = msgspec.json.decode(content, type=kind)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return None
    return record if all(map(_is_whole, named_files(content))) else None


def _limits_matter(measurement: Measurement, limits: Limits) -> bool:
    """A limit that cut it short has risen, or one has fallen below what it took."""
    before, used = measurement.origin.limits, measurement.usage
    more_memory = before.memory_mb is not None and (limits.memory_mb is None or limits.memory_mb > before.memory_mb)
    less_memory = limits.memory_mb is not None and (before.memory_mb is None or limits.memory_mb < before.memory_mb)
    return (
        ("out_of_memory" in measurement.statuses and more_memory)
        or (limits.timeout_s < min(before.timeout_s, used.longest_s))
        or (less_memory and (limits.memory_mb or 0) * MIB < used.peak_bytes)
    )


def holds(measurement: Measurement, limits: Limits) -> bool:
    origin = measurement.origin
    same_inputs = origin.inputs_hash == inputs_hash(origin.settings.model)
    return same_inputs and not measurement.retry and not _limits_matter(measurement, limits)


def is_current(planned: PlannedTask, limits: Limits, kind: type) -> bool:
    match read(planned, kind):
        case Measurement() as measurement:
            return holds(measurement, limits) and planned.budget_s <= (measurement.spent_budget_s or planned.budget_s)
        case Timing() as timing:
            return all(holds(version, limits) for version in timing.versions.values()) and stopping.is_finished(
                timing, planned
            )
        case Alternation() as turns:
            is_finished = turns.finished_for == stopping.effort(planned)
            return is_finished and all(holds(version, limits) for version in turns.versions.values())
        case Searched() as searched:
            return searched.spent_s >= planned.budget_s and not searched.unavailable
        case Explanation():
            return True
    return False
