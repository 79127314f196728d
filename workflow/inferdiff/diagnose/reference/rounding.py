"""Measures how far rounding moves the baseline, where two versions' outputs differ.

The baseline runs with its float weights and inputs changed in their last digits, and with all its settings as
they were. Turning its optimisations off would be simpler, but a wrong fusion would then pass for rounding.
"""

import tempfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs import compare as outputs
from inferdiff.probes.outputs import inferences, passes
from inferdiff.probes.outputs.inferences import Behaviour
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.outputs import Pass, Rounding
from inferdiff.records.tolerance import OutputTolerance
from inferdiff.stats import parts, tensors
from inferdiff.stats.noise_floor import NoiseFloor
from inferdiff.stats.tensors import Allowance

# The relative change in each trial. Kernels that are both right differ by up to 1e-5.
_JITTERS = (1e-6, *[1e-5] * 11)
_TRIALS_WITHOUT_SUCCESS = 5
_FIRST_SAMPLES = 8  # Until rounding explains one of the worst few, the others are not run.
_LEAST_WEIGHTS = 16  # A smaller constant may be an exponent or a scale that decides a shape.
_LARGEST_MODEL_BYTES = 1 << 30
_Place = tuple[str, int | None]  # a sample and a step
Key = tuple[str, int | None, int, str]  # the same, a number of threads and an output


def jittered(array: NDArray[Any], size: float, trial: int) -> NDArray[Any]:
    """Equal tensors stay equal, as tied weights and the scales of a quantised pair must. Whole numbers stay."""
    if array.dtype not in (np.float32, np.float64) or np.array_equal(array, array.round()):
        return array
    random = np.random.default_rng([trial, zlib.crc32(array.tobytes())])
    return np.asarray(array * (1 + size * random.uniform(-1, 1, array.shape)), array.dtype)


def _with_jittered_weights(launch: Launch, size: float, trial: int, folder: Path) -> Launch:
    if launch.model.format != "onnx" or launch.model.size_bytes > _LARGEST_MODEL_BYTES:
        return launch
    import onnx

    from inferdiff.workloads.onnx_file import constants

    model = onnx.load(launch.path, format="protobuf")
    for tensor in constants(model.graph):
        if tensor.data_type in (tensor.FLOAT, tensor.DOUBLE) and np.prod(tensor.dims) >= _LEAST_WEIGHTS:
            changed = jittered(onnx.numpy_helper.to_array(tensor), size, trial)
            tensor.CopyFrom(onnx.numpy_helper.from_array(changed, tensor.name))
    onnx.save(model, folder / "jittered.onnx")
    return structs.replace(launch, path=str(folder / "jittered.onnx"))


def _run(launch: Launch, like: Pass | None, chosen: Collection[str], folder: Path, **more: Any) -> Pass:
    with ProbeProcess(launch, fork=True) as probe:
        probe.load()
        return passes.record(probe, folder, like, chosen=chosen, **more)


def _may_round(allowed: Allowance, name: str) -> bool:
    """A user who asks for more than the default, or for a cosine or a ranking, means it."""
    rule = allowed.rule(name)
    rtol = allowed.rtol if rule.rtol is None else rule.rtol
    return rule.cosine is None and rule.top_k is None and rtol >= OutputTolerance().rtol


def noise_floors(baseline: Behaviour, candidate: Behaviour, allowed: Allowance) -> dict[Key, list[NoiseFloor]]:
    """One for each difference in values. A candidate that varies from run to run has several in one place."""
    found: dict[Key, list[NoiseFloor]] = {}
    for twin, differences in outputs.differences(baseline, candidate, allowed):
        names = {found.name for found in differences if found.differs == "values" and _may_round(allowed, found.name)}
        for name, first, second in tensors.paired(twin.baseline(), twin.candidate()) if names else ():
            if name in names and first.dtype.kind in "fiub":
                noise_floor = NoiseFloor(parts.Drift(first, second), *allowed.bounds(name, first))
                found.setdefault((twin.sample, twin.step, twin.threads, name), []).append(noise_floor)
    return found


def _add_movement(still: Pass, moved: Pass, open_: dict[Key, list[NoiseFloor]]) -> None:
    waiting: dict[_Place, dict[str, list[NoiseFloor]]] = {}
    for (sample, step, _, name), floors in open_.items():
        waiting.setdefault((sample, step), {}).setdefault(name, []).extend(floors)
    unmoved = {(inference.sample, inference.step): inference for inference in still.inferences}
    for inference in moved.inferences:
        place = (inference.sample, inference.step)
        if place not in waiting or place not in unmoved or {inference.status, unmoved[place].status} != {"ok"}:
            continue
        before, after = inferences.read(still, unmoved[place], False), inferences.read(moved, inference, False)
        for name, floors in waiting[place].items():
            if name in before and name in after and before[name].shape == after[name].shape:
                movement = parts.Drift(before[name], after[name])
                for noise_floor in floors:
                    noise_floor.add(movement)


def measure(launch: Launch, baseline: Behaviour, candidate: Behaviour, allowed: Allowance) -> list[Rounding]:
    """The differences that rounding explains. Each sample has its own noise floor, so a fault on one still shows."""
    open_ = noise_floors(baseline, candidate, allowed)
    earlier = filter(None, [baseline.passes.get(baseline.steadiest), *baseline.seen])
    like = Pass(0, [], [inference for pass_ in earlier for inference in pass_.inferences])
    explained: list[Rounding] = []
    with tempfile.TemporaryDirectory(prefix="inferdiff-") as scratch:
        still, still_samples = Pass(0, [], []), set[str]()
        for trial, size in enumerate(_JITTERS):
            if not open_ or (trial == _TRIALS_WITHOUT_SUCCESS and not explained):
                break
            worst_first = sorted(open_, key=lambda key: -max(noise_floor.spread for noise_floor in open_[key]))
            chosen = set(list(dict.fromkeys(key[0] for key in worst_first))[: None if explained else _FIRST_SAMPLES])
            try:
                if not chosen <= still_samples:
                    still, still_samples = _run(launch, like, chosen, Path(scratch)), chosen
                with tempfile.TemporaryDirectory(dir=scratch) as folder:

                    def change(feed: tensors.Arrays, size: float = size, trial: int = trial) -> tensors.Arrays:
                        return {name: jittered(array, size, trial) for name, array in feed.items()}

                    changed = _with_jittered_weights(launch, size, trial, Path(folder))
                    _add_movement(still, _run(changed, like, chosen, Path(folder), change=change), open_)
            except ProbeError as error:
                launch.context.log.write(f"A trial of rounding did not run: {error.message}\n".encode())
                continue
            for key in [key for key, floors in open_.items() if all(noise_floor.covers() for noise_floor in floors)]:
                explained.append(Rounding(*key, movement=open_.pop(key)[0].moved))
    return explained
