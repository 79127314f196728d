"""Finds the results that the last reports do not use."""

from collections.abc import Iterable
from pathlib import Path

from inferdiff import locations
from inferdiff.store import runs
from inferdiff.store.results import named_files

# `results/` can hold the files of a workflow that imports ours, so only these and the tasks' folders are looked at.
_SHARED = ("tensors", "models", "envs", "builds", "jobs", "logs")


def _used() -> set[Path]:
    """Follows the names from each report to its results, and from those to their tensors, models and locks."""
    unread = runs.shown()
    used: set[Path] = set()
    while unread:
        named = {Path(name) for name in named_files(unread.pop().read_bytes())} - used
        used |= named
        unread += [path for path in named if path.suffix == ".json" and path.is_file()]
    return used


def unused(kinds: Iterable[str]) -> list[Path]:
    """Files and folders, of these kinds of task. A folder stays whole if one of its files is used."""
    used = _used()
    kept = used | {parent for path in used for parent in path.parents}
    return sorted(
        path for name in (*kinds, *_SHARED) for path in (locations.RESULTS / name).glob("*") if path not in kept
    )
