"""Runs a model's samples, shapes and steps on one loaded model, and stores what each inference gives."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.model import Model
from inferdiff.records.outputs import Inference, Pass
from inferdiff.system.machine import MIB
from inferdiff.workloads import shapes

if TYPE_CHECKING:
    from inferdiff.workloads.workload import Feed

MOST_WHOLE_BYTES = 256 * MIB  # A pass stores this much of its outputs whole, and the rest folded.
_FILE_BYTES = 16 * MIB
_FILE_INFERENCES = 500


def is_needed(model: Model) -> bool:
    return bool(model.samples or model.steps or model.other_shapes)


def _request(probe: ProbeProcess, index: int, change: "Callable[[Feed], Feed] | None") -> dict[str, Any]:
    """A sample that is not stored with the model is read from the user's file, and handed over in the scratch."""
    model = probe.launch.model
    request: dict[str, Any] = {"shapes": model.other_shapes[index - 1]} if index and not model.samples else {}
    if change is None and (not model.samples or index in model.stored):
        return request | {"stored": model.stored.index(index) if model.samples else 0}
    from inferdiff.worker import tensors
    from inferdiff.workloads import workload

    feed = workload.sample(model, index) if model.samples else {}
    if change:
        feed = change({name: tensors.read(path, None) for name, path in probe.launch.inputs.items()} | feed)
    return request | {"files": tensors.write_each(feed, probe.scratch.name)}


def walk(
    probe: ProbeProcess,
    chosen: Collection[str] | None = None,
    like: dict[tuple[str, int | None], Inference] | None = None,
    change: "Callable[[Feed], Feed] | None" = None,
) -> Iterator[Inference]:
    """Yields each inference when it has run. A generated shape may fail; any other failure is the model's status.

    It runs only the `chosen` samples and those that they depend on. A decoder takes its tokens from `like`.
    """
    model = probe.launch.model
    labels, streams = shapes.labels(model), probe.call("streams")
    wanted = [index for index, label in enumerate(labels) if chosen is None or label in chosen]
    for index in range(max(wanted, default=-1) + 1) if streams else wanted:
        token = None
        for step in range(1, model.steps + 1) if model.steps else [None]:
            inference = Inference(labels[index], step)
            try:
                if step in (None, 1):
                    probe.call("run_sample", fresh=not (streams and index), **_request(probe, index, change))
                else:
                    probe.call("run_step", token=token)
            except ProbeError as error:
                if model.samples or not index or error.status == "unavailable":
                    where = [f"sample {inference.sample}"] * bool(inference.sample) + [f"step {step}"] * bool(step)
                    error.message = f"On {', '.join(where)}: {error.message}" if where else error.message
                    raise
                inference.status, inference.message = error.status, error.message
            yield inference
            if inference.status not in ("ok", "failed"):  # the process is gone, or is still busy
                return
            token = like[inference.sample, step].token if like and (inference.sample, step) in like else None


def record(probe: ProbeProcess, folder: str, like: Pass | None = None, **which: Any) -> Pass:
    """`which` is for `walk`. With `like`, the same outputs are folded as there."""
    model = probe.launch.model
    Path(folder).mkdir(parents=True, exist_ok=True)
    earlier = {(inference.sample, inference.step): inference for inference in like.inferences} if like else {}
    pass_ = Pass(probe.launch.subject.threads, [], [], generated=bool(model.other_shapes))
    waiting: list[Inference] = []
    total_bytes = waiting_bytes = 0

    def store() -> None:
        path = probe.call("store_kept", folder=folder) if waiting else ""
        while waiting:
            waiting.pop().file = path

    for inference in walk(probe, like=earlier, **which):
        pass_.inferences.append(inference)
        if inference.status != "ok":
            continue
        twin = earlier.get((inference.sample, inference.step))
        inference.folded = twin.folded if twin else total_bytes > MOST_WHOLE_BYTES
        kept = probe.call("keep_outputs", fold=inference.folded)
        pass_.names, inference.token = kept["names"], kept["token"]
        inference.first = len(waiting) * len(pass_.names)
        waiting.append(inference)
        total_bytes, waiting_bytes = total_bytes + kept["bytes"], waiting_bytes + kept["bytes"]
        # The next generated shape may crash the process, and take what it holds with it.
        if pass_.generated or waiting_bytes > _FILE_BYTES or len(waiting) == _FILE_INFERENCES:
            store()
            waiting_bytes = 0
    store()
    return pass_
