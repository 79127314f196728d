"""merge.zip: what a merge needs of a run beyond its findings. That is its settings, and the last versions' outputs."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from inferdiff.config.schema import Acceptance
from inferdiff.errors import UserError
from inferdiff.files import FORMAT, digest, replacing
from inferdiff.merge import settings
from inferdiff.plan.records import Plan
from inferdiff.probes.outputs import compare
from inferdiff.probes.outputs.inferences import Behaviour
from inferdiff.probes.pair import Side
from inferdiff.records.finding import Run
from inferdiff.records.gate import Gate
from inferdiff.records.model import Model
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats.tensors import Arrays
from inferdiff.store.tensors import read_inference, read_outputs
from inferdiff.worker.tensors import fold

_INDEX = "index.json"
_MOST_INFERENCES = 64
_MOST_WHOLE_BYTES = 4 << 20  # of one model; the rest is folded


class Kept(Struct):
    """One inference. Its arrays are the files `NUMBER-PLACE.npy`."""

    number: int
    names: list[str]
    folded: bool


class Answers(Struct):
    """What the last version gives for one model, on one target."""

    model: str
    framework: str
    target: str
    tolerance: Tolerance
    is_nested: bool
    inferences: dict[str, Kept]  # by sample and step
    left_out: str | None = None  # why its outputs say nothing of another machine's


class Bundle(Struct, kw_only=True):
    format: int = FORMAT
    run: str
    gate: Gate
    accept: list[Acceptance]
    settings: dict[str, Any]
    variables: dict[str, str]  # by version, a hash of its `env`
    answers: list[Answers] = []


def _inferences(model: Model, found: Behaviour) -> Iterator[tuple[str, Arrays, bool]]:
    """The first, and the user's own samples and steps. At a shape that we made up, a model may give garbage."""
    pass_ = found.passes.get(found.steadiest)
    if not (pass_ and (model.samples or model.steps)):
        yield from (("", read_outputs(run), False) for run in found.runs.get(found.steadiest, [])[:1])
        return
    labels = {label: label.replace(os.sep, "/") for label in model.samples} or {pass_.inferences[0].sample: ""}
    folder = os.path.commonprefix(list(labels.values())).rpartition("/")[0]  # noqa: RUF071
    for one in pass_.inferences:
        # A decoder's later steps have inputs of its own choice.
        if one.status == "ok" and one.sample in labels and not (model.decoder and (one.step or 1) > 1):
            place = [labels[one.sample].removeprefix(folder).lstrip("/"), f"step {one.step}" * bool(one.step)]
            yield ", ".join(filter(None, place)), read_inference(pass_, one), one.folded


def _keep(archive: zipfile.ZipFile, side: Side) -> Answers | None:
    case, model, record = side.case, side.model, side.measurements.get("outputs")
    if not (model and record):
        return None
    answers = Answers(case.model, case.framework, case.target, side.tolerance, record.in_effect.is_nested, {})
    if model.format == "script":
        answers.left_out = "what a script prints often names its machine"
    elif not (found := side.once(compare.behaviour_of)):
        return None
    elif found.random:
        answers.left_out = "its outputs are random"
    else:
        total_bytes = 0
        for label, arrays, is_folded in islice(_inferences(model, found), _MOST_INFERENCES):
            total_bytes += sum(array.nbytes for array in arrays.values())
            kept = Kept(len(archive.filelist), list(arrays), is_folded or total_bytes > _MOST_WHOLE_BYTES)
            for place, array in enumerate(arrays.values()):
                with archive.open(f"{kept.number}-{place}.npy", "w") as file:
                    np.save(file, fold(array) if kept.folded and not is_folded else array, allow_pickle=False)
            answers.inferences[label] = kept
    return answers


def write(path: Path, plan: Plan, run: Run, sides: list[Side]) -> None:
    config = plan.config
    variables = {f"{name} {one.name}": digest(one.env) for name, own in config.frameworks.items() for one in own}
    bundle = Bundle(run=run.id, gate=plan.gate, accept=config.accept, settings=settings.of(plan), variables=variables)
    last = [side for side in sides if side.case.version == config.frameworks[side.case.framework][-1].name]
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        bundle.answers = [answers for side in last if not config.hunt and (answers := _keep(archive, side))]
        archive.writestr(_INDEX, msgspec.json.encode(bundle))


class Opened:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
            if self.archive.testzip():
                raise zipfile.BadZipFile
            self.bundle = msgspec.json.decode(self.archive.read(_INDEX), type=Bundle)
        except FileNotFoundError:
            raise UserError(f"{path}: no such file. Copy the whole folder, or run again on that machine.") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, msgspec.DecodeError):
            raise UserError(f"{path}: is damaged. Copy it again, or run again on that machine.") from None

    def arrays(self, kept: Kept, folded: bool) -> Arrays:
        files = (io.BytesIO(self.archive.read(f"{kept.number}-{place}.npy")) for place in range(len(kept.names)))
        arrays = dict(zip(kept.names, map(np.load, files), strict=True))
        return {name: fold(array) for name, array in arrays.items()} if folded and not kept.folded else arrays
