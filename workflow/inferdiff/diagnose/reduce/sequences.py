"""Picks, from all that a model was run on, the few inferences that show a fault."""

import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from inferdiff.diagnose.reduce import faults
from inferdiff.diagnose.reduce.example import save_feeds
from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs import measure as outputs
from inferdiff.probes.process import ProbeError
from inferdiff.records.explanation import Subgraph
from inferdiff.stats.tensors import Arrays
from inferdiff.workloads import shapes, workload

_LONGEST = 64
_LARGEST_BYTES = 128 << 20
_SEARCH_S = 120


def _size(feed: Arrays) -> int:
    return sum(array.nbytes for array in feed.values())


def _feeds(launch: Launch) -> Iterator[tuple[str, Arrays]]:
    return workload.feeds(launch.model, launch.subject.model)


def _of_step(launch: Launch, label: str, step: int) -> Arrays:
    """What the baseline was fed in that step, so that a script needs no code to carry outputs over."""
    with tempfile.TemporaryDirectory(prefix="inferdiff-") as folder:
        return {name: np.load(file) for name, file in outputs.inputs_of(launch, label, step, Path(folder)).items()}


def _with_state(launch: Launch, sample: str | None, step: int | None) -> Iterator[list[Arrays]]:
    label = sample or shapes.labels(launch.model)[0]
    with suppress(ProbeError):
        yield [_of_step(launch, label, step or 1)]
        last = step or launch.model.steps or 1
        if last > 1:
            yield [_of_step(launch, label, one) for one in range(max(last - _LONGEST, 0) + 1, last + 1)]


def _leading_to(launch: Launch, sample: str) -> Iterator[list[Arrays]]:
    """The sample alone, then after the first one, which the model was loaded with, then after those before it."""
    first: Arrays = {}
    recent: deque[Arrays] = deque()
    for label, feed in _feeds(launch):
        first = first or feed
        if label == sample:
            yield [feed]
            yield from ([[first, feed], [*recent, feed]] if len(recent) > 1 else [[first, feed]] if recent else [])
            return
        recent.append(feed)
        while len(recent) > _LONGEST or (len(recent) > 1 and sum(map(_size, recent)) > _LARGEST_BYTES):
            recent.popleft()


def _in_runs(launch: Launch) -> Iterator[list[Arrays]]:
    """All feeds, in runs that fit in memory. Each run starts with the last feed of the one before it."""
    run: list[Arrays] = []
    for _, feed in _feeds(launch):
        run.append(feed)
        if len(run) > 1 and (len(run) == _LONGEST or sum(map(_size, run)) > _LARGEST_BYTES):
            yield run
            run = run[-1:]
    if len(run) > 1:
        yield run


def candidates(launch: Launch, sample: str | None, step: int | None) -> Iterator[list[Arrays]]:
    """The sequences of feeds to try, the shortest and likeliest first."""
    if sample and sample not in shapes.labels(launch.model):
        first = next(_feeds(launch))[1]
        yield [feed := first | workload.changed(launch.model, first, sample)]
        if sample in shapes.LATE and _size(feed) * _LONGEST <= _LARGEST_BYTES:
            yield [feed] * _LONGEST
    elif launch.model.carry or launch.model.steps:
        yield from _with_state(launch, sample, step)
    if sample:
        yield from _leading_to(launch, sample)
    yield [next(_feeds(launch))[1]]
    yield from _in_runs(launch)


def whole_model(launch: Launch, feeds: list[Arrays], folder: Path) -> Subgraph:
    first, *later = save_feeds(feeds, folder)
    return Subgraph(launch.path, first, launch.model.outputs, later)


def first_showing(
    aspect: str, sides: tuple[Launch, Launch], sample: str | None, step: int | None, folder: Path, pause_s: float = 0
) -> tuple[faults.Fault, Subgraph] | None:
    """The whole model with feeds that show the fault. Their files are written to `folder`."""
    deadline = time.monotonic() + _SEARCH_S
    sequences = candidates(sides[0], sample, step)
    if aspect not in ("status", "outputs"):  # Time and memory are measured on one feed: the first, or the largest.
        some = [feed for run in islice(sequences, 2) for feed in run]
        largest = max(some, key=_size)
        sequences = iter([[some[0]], [largest]] if _size(largest) > _size(some[0]) else [[some[0]]])
    for feeds in sequences:
        subgraph = whole_model(sides[0], feeds, folder)
        if fault := faults.find(aspect, *sides, subgraph, thorough=False, pause_s=pause_s):
            return fault, subgraph
        if time.monotonic() > deadline:
            break
    if aspect == "outputs":
        return None
    subgraph = whole_model(sides[0], next(candidates(sides[0], sample, step)), folder)
    fault = faults.find(aspect, *sides, subgraph, pause_s=pause_s)
    return (fault, subgraph) if fault else None


def shortened(fault: faults.Fault, subgraph: Subgraph) -> Subgraph:
    """Leaves out the feeds that the fault does not need."""
    feeds = [subgraph.inputs, *subgraph.later]

    def with_feeds(kept: list[dict[str, str]]) -> Subgraph:
        return Subgraph(subgraph.path, kept[0], subgraph.outputs, kept[1:])

    length = len(feeds)
    while length > 1:
        length = (length + 1) // 2
        for stop in range(len(feeds), 0, -length):
            kept = feeds[: max(stop - length, 0)] + feeds[stop:]
            if kept and fault.shows(with_feeds(kept)):
                feeds = kept
    return with_feeds(feeds)
