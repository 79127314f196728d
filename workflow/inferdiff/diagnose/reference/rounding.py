"""Measures how far rounding moves the baseline, where two versions' outputs differ.

The baseline runs with its float weights and inputs changed in their last digits, and with all its settings as
they were. Turning its optimisations off would be simpler, but a wrong fusion would then pass for rounding.
"""

import tempfile
import time
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs import compare as outputs
from inferdiff.probes.outputs import passes
from inferdiff.probes.outputs.inferences import Behaviour
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.outputs import Pass, Rounding
from inferdiff.records.tolerance import OutputTolerance
from inferdiff.stats import tensors
from inferdiff.stats.noise_floor import NoiseFloor
from inferdiff.stats.tensors import Allowance
from inferdiff.store.tensors import read_inference

# The relative change in each pair of trials. Kernels that are both right differ by up to 1e-5.
_SLIGHT = (1e-6, *[1e-5] * 5)
_LARGER = (0.1, 1, 1, 1)  # times `rtol`: these find the near ties, and excuse no error by its size
_LARGEST = 0.01
_HALF_PRECISION = 100  # float16 would not notice less
_PAIRS_WITHOUT_SUCCESS = 3
_MOST_REPEATS, _REPEATS_S = 32, 1
_FIRST_SAMPLES = 8  # Until rounding explains one of the worst few, the others are not run.
_LEAST_WEIGHTS = 16  # A smaller constant may be an exponent or a scale that decides a shape.
_LARGEST_MODEL_BYTES = 1 << 30
_Place = tuple[str, int | None]  # a sample and a step
Key = tuple[str, int | None, int, str]  # the same, a number of threads and an output


def jittered(array: NDArray[Any], size: float, trial: int) -> NDArray[Any]:
    """Equal tensors stay equal, as tied weights and the scales of a quantised pair must. Whole numbers stay.

    An odd trial undoes the one before it twice, so that one of the two crosses each near tie.
    """
    if array.dtype.kind != "f" or np.array_equal(array, array.round()):
        return array
    size = min(size * (_HALF_PRECISION if array.dtype == np.float16 else 1), _LARGEST) * (-1) ** trial
    random = np.random.default_rng([trial // 2, zlib.crc32(array.tobytes())])
    with np.errstate(over="ignore"):
        changed = np.asarray(array * (1 + size * random.uniform(-1, 1, array.shape)), array.dtype)
    return np.where(np.isfinite(changed), changed, array)


def _write_jittered(path: str, size: float, trial: int, target: Path) -> str:
    import onnx

    from inferdiff.workloads.onnx_file import constants, with_weights

    model = with_weights(path)
    for tensor in constants(model):
        if tensor.data_type in (tensor.FLOAT, tensor.DOUBLE, tensor.FLOAT16) and np.prod(tensor.dims) >= _LEAST_WEIGHTS:
            changed = jittered(onnx.numpy_helper.to_array(tensor), size, trial)
            tensor.CopyFrom(onnx.numpy_helper.from_array(changed, tensor.name))
    onnx.save(model, target)
    return str(target)


def _with_jittered_weights(launch: Launch, size: float, trial: int, folder: Path) -> Launch:
    """A program gets such copies in place of the ONNX files that it loads."""
    if launch.model.is_program:
        files = [Path(name) for name in launch.in_effect.models if name.lower().endswith(".onnx")]
        small = [file for file in files if file.is_file() and file.stat().st_size <= _LARGEST_MODEL_BYTES]
        replaced = {
            str(file): _write_jittered(str(file), size, trial, folder / f"{at}.onnx") for at, file in enumerate(small)
        }
        return structs.replace(launch, replaced=replaced, in_effect=structs.replace(launch.in_effect))
    if launch.model.format != "onnx" or launch.model.size_bytes > _LARGEST_MODEL_BYTES:
        return launch
    return structs.replace(launch, path=_write_jittered(launch.path, size, trial, folder / "jittered.onnx"))


def _run(launch: Launch, like: Pass | None, chosen: Collection[str], folder: Path, **more: Any) -> Pass:
    with ProbeProcess(launch, fork=True) as probe:
        probe.load()
        return passes.record(probe, folder, like, chosen=chosen, **more)


def _may_round(allowed: Allowance, name: str) -> bool:
    """A user who asks for more than the default, or for a cosine or a ranking, means it."""
    rule = allowed.rule(name)
    rtol = allowed.rtol if rule.rtol is None else rule.rtol
    return rule.cosine is None and rule.top_k is None and rtol >= OutputTolerance().rtol


def _as_ids(array: NDArray[Any]) -> NDArray[Any]:
    """Titles and labels swap at a near tie as their numbers would."""
    if array.dtype.kind != "U":
        return array
    codes = [zlib.crc32(text.encode(errors="replace")) for text in array.ravel().tolist()]
    return np.array(codes, np.int64).reshape(array.shape)


def noise_floors(baseline: Behaviour, candidate: Behaviour, allowed: Allowance) -> dict[Key, list[NoiseFloor]]:
    """One for each difference in values or shape. A candidate that varies from run to run has several in one place."""
    found: dict[Key, list[NoiseFloor]] = {}
    for twin, differences in outputs.differences(baseline, candidate, allowed):
        names = {
            one.name for one in differences if one.differs in ("values", "shape") and _may_round(allowed, one.name)
        }
        for name, first, second in tensors.paired(twin.baseline(), twin.candidate()) if names else ():
            if name in names and second is not None and first.dtype.kind in "fiubU" and first.ndim == second.ndim:
                bounds, holds_ids = allowed.bounds(name, first), allowed.holds_ids(name, first)
                noise_floor = NoiseFloor(_as_ids(first), _as_ids(second), *bounds, holds_ids, baseline.random)
                found.setdefault((twin.sample, twin.step, twin.threads, name), []).append(noise_floor)
    return found


def _pairs(still: Pass, moved: Pass) -> Iterator[tuple[_Place, tensors.Arrays, tensors.Arrays]]:
    unmoved = {(inference.sample, inference.step): inference for inference in still.inferences}
    for inference in moved.inferences:
        place = (inference.sample, inference.step)
        if place in unmoved and {inference.status, unmoved[place].status} == {"ok"}:
            yield place, read_inference(still, unmoved[place]), read_inference(moved, inference)


class _Trials:
    def __init__(self, launch: Launch, baseline: Behaviour, open_: dict[Key, list[NoiseFloor]], scratch: Path) -> None:
        self.launch, self.open, self.scratch, self.is_random = launch, open_, scratch, baseline.random
        earlier = filter(None, [baseline.passes.get(baseline.steadiest), *baseline.seen])
        self.like = Pass(0, [], [inference for pass_ in earlier for inference in pass_.inferences])
        self.still, self.still_of, self.chosen = Pass(0, [], []), set[str](), set[str]()
        self.explained: list[Rounding] = []
        self.count = 0

    def is_promising(self) -> bool:
        return bool(self.explained) or any(floor.is_promising for floors in self.open.values() for floor in floors)

    def choose(self, keys: list[Key]) -> None:
        worst_first = sorted(keys, key=lambda key: -max(floor.spread for floor in self.open[key]))
        samples = list(dict.fromkeys(key[0] for key in worst_first))
        chosen = set(samples[: None if self.is_promising() else _FIRST_SAMPLES])
        # What a random model draws depends on the inferences before.
        if chosen != self.still_of and (self.is_random or not chosen <= self.still_of):
            self.still, self.still_of = _run(self.launch, self.like, chosen, self.scratch), chosen
        self.chosen = chosen

    def repeats_itself(self, allowed: Allowance) -> bool:
        """If not, it cannot be seeded, and its movement is chance. A label may take many runs to change."""
        deadline = time.monotonic() + _REPEATS_S
        for _ in range(_MOST_REPEATS):
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                try:
                    pairs = _pairs(self.still, _run(self.launch, self.like, self.still_of, Path(folder)))
                except ProbeError:
                    return False
                if not all(tensors.agree(tensors.compare(before, after, allowed)) for _, before, after in pairs):
                    return False
            if time.monotonic() > deadline:
                break
        return True

    def run(self, size: float, is_slight: bool) -> None:
        waiting: dict[_Place, list[tuple[str, NoiseFloor]]] = {}
        for (sample, step, _, name), floors in self.open.items():
            waiting.setdefault((sample, step), []).extend((name, floor) for floor in floors)
        trial, self.count, is_aligned = self.count, self.count + 1, True
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:

            def change(feed: tensors.Arrays) -> tensors.Arrays:
                return {name: jittered(array, size, trial) for name, array in feed.items()}

            changed = _with_jittered_weights(self.launch, size, trial, Path(folder))
            moved = _run(changed, self.like, self.chosen, Path(folder), change=change)
            for place, before, after in _pairs(self.still, moved):
                for name, floor in waiting.get(place, []):
                    if name in before and name in after:
                        floor.add(_as_ids(before[name]), _as_ids(after[name]), is_slight, is_aligned)
                is_aligned &= not self.is_random or all(before[name].shape == after[name].shape for name in before)
        for key in [key for key, floors in self.open.items() if all(floor.covers() for floor in floors)]:
            floor = self.open.pop(key)[0]
            self.explained.append(Rounding(*key, floor.moved, floor.is_by_outline))

    def waiting(self, is_slight: bool) -> list[Key]:
        """Slight trials go on until the sizes are covered. Larger ones are for those, and for ids and shapes."""
        if is_slight:
            return [key for key, floors in self.open.items() if not all(floor.covers_sizes() for floor in floors)]
        return [
            key for key, floors in self.open.items() if all(floor.covers_sizes() or not floor.sizes for floor in floors)
        ]


def measure(launch: Launch, baseline: Behaviour, candidate: Behaviour, allowed: Allowance) -> list[Rounding]:
    """The differences that rounding explains. Each sample has its own noise floor, so a fault on one still shows."""
    schedule = [(size, True) for size in _SLIGHT] + [(share * allowed.rtol, False) for share in _LARGER]
    with tempfile.TemporaryDirectory(prefix="inferdiff-") as scratch:
        trials = _Trials(launch, baseline, noise_floors(baseline, candidate, allowed), Path(scratch))
        for pair, (size, is_slight) in enumerate(schedule):
            if is_slight and pair >= _PAIRS_WITHOUT_SUCCESS and not trials.is_promising():
                continue
            try:
                for _ in range(2):
                    if keys := trials.waiting(is_slight):
                        trials.choose(keys)
                        trials.run(size, is_slight)
                        if trials.count == 1 and baseline.random and not trials.repeats_itself(allowed):
                            return []
            except ProbeError as error:
                launch.context.log.write(f"A trial of rounding did not run: {error.message}\n".encode())
        # Last as well as first, since a framework that seeds by the clock repeats itself within a second.
        return trials.explained if trials.explained and trials.repeats_itself(allowed) else []
