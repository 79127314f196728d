"""Finds sizes at which a model runs, where its file leaves them open and our first guess fails or is none."""

import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, structs

from inferdiff import locations
from inferdiff.errors import UserError, progress
from inferdiff.files import digest, read_if_whole, write_record
from inferdiff.plan.records import Plan
from inferdiff.records.model import Model, Shapes, is_symbol
from inferdiff.records.settings import Limits
from inferdiff.records.task import Subject

_SIZES = (512, 256, 320, 640, 48, 64, 32, 96, 128, 80, 40, 28, 160, 384, 768, 1024, 16)
_CHANNELS = (1, 3)  # Elsewhere, a size of 1 would run by broadcasting, and say little.
_FIRST_SIZES = {1: 512, 2: 64}  # by the number of sizes that an input lacks
_MOST_VALUES = 1 << 24
_MOST_TRIES, _BUDGET_S = 80, 60
_Axes = list[tuple[str, int]]  # of inputs, which have to be of one size


class _Remembered(Struct):
    shapes: Shapes | None  # None where nothing ran
    environments: list[str]


def first_sizes(model: Model) -> Shapes:
    """For a model with sizes that cannot be guessed."""

    def filled(shape: list[int | None]) -> list[int]:
        side = _FIRST_SIZES.get(shape.count(None), 32)
        return [size or (3 if axis == 1 and len(shape) > 3 else side) for axis, size in enumerate(shape)]

    return {name: filled(shape) for name, shape in model.unknown_shapes.items()}


def _open_axes(model: Model) -> list[_Axes]:
    """Those of floats whose size we guessed, but for the batch. A name ties axes together, and `?` is no name."""
    groups: dict[object, _Axes] = {}
    floats, fixed = set(), set()
    for input_ in model.inputs:
        for axis in input_.open_axes:
            symbol = str((input_.declared or [])[axis])
            key = symbol if is_symbol(symbol.strip("?")) else (input_.name, axis)
            groups.setdefault(key, []).append((input_.name, axis))
            floats |= {key} if input_.dtype[0] == "f" and input_.shape[axis] > 1 else set()
            fixed |= set() if input_.guessed and not input_.max_shape else {key}
    return [axes for key, axes in groups.items() if key in floats - fixed]


def _candidates(model: Model) -> Iterator[Shapes]:
    """The guess; then for each size, one axis at a time and all of them together."""
    groups, guess = _open_axes(model), {input_.name: input_.shape for input_ in model.inputs if input_.guessed}
    yield guess
    for size in _SIZES + _CHANNELS * any(len(shape) > 3 for shape in guess.values()):
        for axes in groups + [[axis for group in groups for axis in group]] * (len(groups) > 1):
            shapes = {
                name: [size if (name, axis) in axes else own for axis, own in enumerate(shape)]
                for name, shape in guess.items()
            }
            if shapes != guess and sum(map(math.prod, shapes.values())) <= _MOST_VALUES:
                yield shapes


def _try(plan: Plan, model: Model, subject: Subject) -> Shapes | None:
    """The first shapes that run. Only an error counts against a shape: any other failure is for the probes to judge."""
    from inferdiff.envs import provide
    from inferdiff.probes.launch import JobContext, prepare
    from inferdiff.probes.process import ProbeError, ProbeProcess
    from inferdiff.workloads.prepare import prepare as write_inputs

    provide.install_record(plan.environments[subject.environment].record)
    limits = Limits(min(plan.config.limits.timeout_s, _BUDGET_S), plan.config.limits.memory_mb)
    with tempfile.TemporaryDirectory(prefix="inferdiff-") as folder:
        write_inputs(model, record := str(Path(folder, "model.json")))
        with ProbeProcess(prepare(JobContext(limits=limits), structs.replace(subject, model=record))) as probe:
            probe.load()
            deadline = time.monotonic() + _BUDGET_S
            for _, shapes in zip(range(_MOST_TRIES), _candidates(model), strict=False):
                try:
                    probe.call("run_sample", shapes=shapes)
                except ProbeError as error:
                    if time.monotonic() > deadline:
                        break
                    if error.status == "failed":
                        continue
                return shapes
    return None


def _search(plan: Plan, name: str, model: Model, subjects: list[Subject]) -> _Remembered | None:
    """On the oldest version, and then on the newest. None where neither could load the model."""
    from inferdiff.probes.process import ProbeError

    progress(f"checking the sizes that were guessed for {name}")
    found = None
    for subject in subjects:
        try:
            found = _Remembered(_try(plan, model, subject), [one.environment for one in subjects])
        except (ProbeError, UserError):  # The jobs meet the same, and report it.
            continue
        if found.shapes:
            break
    return found


def shapes_that_run(plan: Plan, name: str, model: Model | None, dry_run: bool) -> Shapes | None:
    """They are remembered for the model, so that every later pair of versions gets the same inputs."""
    if model is None or not _open_axes(model):
        return None
    on_cpu = (case.subject for case in plan.cases if case.model == name and case.target == "cpu" and case.subject)
    ready = [
        subject
        for subject in on_cpu
        if not (environment := plan.environments[subject.environment]).record.unavailable
        and environment.request.kind != "source"
    ]
    subjects = ready[:1] + ready[1:][-1:]
    path = locations.STATE / "models" / f"sizes.{digest(model.hash, model.inputs)}.json"
    known = read_if_whole(path, _Remembered)
    if known and (known.shapes or known.environments == [subject.environment for subject in subjects]):
        return known.shapes
    if dry_run:
        return next(_candidates(model))
    if found := _search(plan, name, model, subjects) if subjects else None:
        write_record(path, found)
    return found.shapes if found else None
