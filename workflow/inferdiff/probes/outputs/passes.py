"""Runs a model's samples, shapes and steps on one loaded model, and stores what each inference gives."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inferdiff import locations
from inferdiff.probes.process import ProbeProcess, attempt
from inferdiff.records.measurement import Attempt
from inferdiff.records.model import Model
from inferdiff.records.outputs import Inference, Pass
from inferdiff.system.machine import MIB
from inferdiff.workloads import shapes, variety

if TYPE_CHECKING:
    from inferdiff.workloads.workload import Feed

MOST_WHOLE_BYTES = 256 * MIB  # A pass stores this much of its outputs whole, and the rest folded.
_MOST_WHOLE_BYTES_OF_ONE = 16 * MIB
_FILE_BYTES = 16 * MIB
_FILE_INFERENCES = 500
_MOST_RESTARTS = 3


def has_workload(model: Model) -> bool:
    """Whether its inferences differ in more than their values."""
    return bool(model.samples or model.steps or model.other_shapes)


def place(model: Model, inference: Inference) -> str:
    """A phrase for one inference of the workload."""
    inputs = f"on sample {inference.sample}" if inference.sample in model.samples else shapes.phrase(inference.sample)
    step = inference.step and (f", step {inference.step}" if inputs else f"on step {inference.step}")
    return inputs + (step or "") or "in a later inference"


def _request(probe: ProbeProcess, label: str, index: int, change: "Callable[[Feed], Feed] | None") -> dict[str, Any]:
    """Inputs that are not stored with the model are read or made here, and handed over in the scratch."""
    model = probe.launch.model
    request: dict[str, Any] = {"shapes": shapes.of_label(model, label)}
    is_varied = label in (*model.other_values, variety.WIDE)
    if change is None and (index in model.stored if model.samples else not is_varied):
        return request | {"stored": model.stored.index(index) if model.samples else 0}
    from inferdiff.worker import tensors
    from inferdiff.workloads import workload

    feed = workload.sample(model, index) if model.samples else workload.with_other_values(model, label)
    if change:
        feed = change({name: tensors.read(path, None) for name, path in probe.launch.inputs.items()} | feed)
    return request | {"files": tensors.write_each(feed, probe.scratch.name)}


def walk(
    probe: ProbeProcess,
    chosen: Collection[str] | None = None,
    like: dict[tuple[str, int | None], Inference] | None = None,
    change: "Callable[[Feed], Feed] | None" = None,
    setting: str = "",
) -> Iterator[Inference]:
    """Yields each inference when it has run or failed. A failure costs only its sample, and those that depend on it.

    It runs only the `chosen` labels, and those that they depend on. A decoder takes its tokens from `like`.
    """
    model = probe.launch.model
    labels, streams = shapes.labels(model), probe.call("streams")
    wanted = [index for index, label in enumerate(labels) if chosen is None or label in chosen]
    indices = range(max(wanted, default=-1) + 1) if streams else wanted
    runs = [(labels[index], index, model.steps) for index in indices]
    runs += [(label, 0, None) for label in sorted(set(chosen or ()) - set(labels))]
    restarts = 0
    for label, index, steps in runs:
        token, tried = None, Attempt()
        for step in range(1, steps + 1) if steps else [None]:
            inference = Inference(label, step)
            if tried.status == "ok":
                with attempt(probe.launch, f"{place(model, inference)} {setting}".strip(), label or None) as tried:
                    if model.is_program:
                        probe.call("run_numbered", number=index)
                    elif step in (None, 1):
                        fresh = not (streams and index)
                        probe.call("run_sample", fresh=fresh, **_request(probe, label, index, change))
                    else:
                        probe.call("run_step", token=token)
            inference.status, inference.message = tried.status, tried.message
            yield inference
            token = like[label, step].token if like and (label, step) in like else None
        if tried.status not in ("ok", "failed"):  # the process is gone, or is still busy
            probe.restart()
            restarts += 1
        if restarts > _MOST_RESTARTS or (streams and tried.status != "ok"):
            return


def _name(pass_: Pass, inference: Inference, names: list[str]) -> None:
    pass_.names = pass_.names or names
    inference.names = None if names == pass_.names else names


def record(probe: ProbeProcess, folder: Path, like: Pass | None = None, at_once: bool = False, **which: Any) -> Pass:
    """`which` is for `walk`. With `like`, the same outputs are folded as there."""
    model = probe.launch.model
    earlier = {(inference.sample, inference.step): inference for inference in like.inferences} if like else {}
    pass_ = Pass(probe.launch.subject.threads, [], [], bool(model.other_shapes or model.other_values))
    pass_.varied = list(model.other_values)
    waiting: list[Inference] = []
    total_bytes = waiting_bytes = 0

    def store() -> None:
        path = probe.call("store_kept", folder=str(folder)) if waiting else ""
        while waiting:
            waiting.pop().file = path

    for inference in walk(probe, like=earlier, **which):
        pass_.inferences.append(inference)
        if inference.status not in ("ok", "failed") and waiting:  # their outputs died with the process
            probe.restart()
            return record(probe, folder, like, at_once=True, **which)
        if inference.status != "ok":
            continue
        twin = earlier.get((inference.sample, inference.step))
        inference.folded = twin.folded if twin else total_bytes > MOST_WHOLE_BYTES
        kept = probe.call("keep_outputs", fold=inference.folded)
        _name(pass_, inference, kept["names"])
        inference.token = kept["token"]
        inference.first = sum(len(one.names or pass_.names) for one in waiting)
        waiting.append(inference)
        total_bytes, waiting_bytes = total_bytes + kept["bytes"], waiting_bytes + kept["bytes"]
        # The next generated shape may crash the process, and take what it holds with it.
        if at_once or pass_.generated or waiting_bytes > _FILE_BYTES or len(waiting) == _FILE_INFERENCES:
            store()
            waiting_bytes = 0
    store()
    if "chosen" not in which:
        pass_.unreached = len(shapes.labels(model)) - len(pass_.inferences) // (model.steps or 1)
    return pass_


def add_first_again(probe: ProbeProcess, label: str, seen: Pass) -> None:
    """For any probe: runs the first inference on the model as it is by now, and stores its outputs."""
    probe.call("run_sample")  # which also resets a model's state
    kept = probe.call("keep_outputs", fold=False, most_bytes=_MOST_WHOLE_BYTES_OF_ONE)
    file = probe.call("store_kept", folder=str(locations.TENSORS))
    seen.inferences.append(Inference(label, file=file, folded=kept["folded"]))
    _name(seen, seen.inferences[-1], kept["names"])
