"""merge.zip: what a merge needs of a run beyond its findings. That is its settings, and the last versions' outputs."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from inferdiff import words
from inferdiff.config.schema import Acceptance
from inferdiff.errors import UserError
from inferdiff.files import FORMAT, content_digest, digest, replacing
from inferdiff.merge import settings
from inferdiff.plan.records import Plan
from inferdiff.probes.outputs import compare
from inferdiff.probes.outputs.inferences import Behaviour
from inferdiff.probes.pair import Side
from inferdiff.records.finding import Run
from inferdiff.records.gate import Gate
from inferdiff.records.model import Model
from inferdiff.records.outputs import Inference
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats.tensors import Arrays
from inferdiff.store.tensors import read_inference, read_outputs
from inferdiff.worker.tensors import fold

_INDEX = "index.json"
_MOST_INFERENCES = 64
_MOST_WHOLE_BYTES = 4 << 20  # of one model; the rest is folded


class Kept(Struct):
    """One inference. Its arrays are the files `NUMBER-PLACE.npy`."""

    label: str  # its sample and step, as this machine names them
    number: int
    names: list[str]
    folded: bool = False
    failure: str | None = None


class Answers(Struct):
    """What the last version gives for one model, on one target."""

    model: str
    framework: str
    target: str
    tolerance: Tolerance
    is_nested: bool
    inferences: dict[str, Kept]  # by the sample's content, and the step
    is_script: bool = False
    is_random: bool = False


class Bundle(Struct, kw_only=True):
    format: int = FORMAT
    run: str
    gate: Gate
    accept: list[Acceptance]
    settings: dict[str, Any]
    variables: dict[str, str]  # by version, a hash of its `env`
    answers: list[Answers] = []


@cache
def _content(file: str) -> str:
    with suppress(OSError):  # It has gone since it was measured.
        return content_digest(Path(file))
    return file


def _key(model: Model, inference: Inference) -> str:
    """A sample is a file, or a line of one. Its path is each machine's own."""
    is_line = model.is_program and inference.sample not in model.sample_files
    file, _, line = inference.sample.rpartition(":") if is_line else (inference.sample, "", "")
    return digest(file and model.samples and _content(file), line, inference.step)


def _inferences(model: Model, found: Behaviour) -> Iterator[tuple[Inference, Arrays]]:
    """The first, or the user's own samples and steps. At a shape that we made up, a model may give garbage."""
    pass_ = found.passes.get(found.steadiest)
    if not (pass_ and (model.samples or model.steps)):
        yield from ((Inference(""), read_outputs(run)) for run in found.runs.get(found.steadiest, [])[:1])
        return
    labels = set(model.samples) or {pass_.inferences[0].sample}
    for one in pass_.inferences:
        if one.sample in labels and not (model.decoder and (one.step or 1) > 1):  # A decoder chooses its later inputs.
            yield one, read_inference(pass_, one) if one.status == "ok" else {}


def _as_anywhere(array: NDArray[Any]) -> NDArray[Any]:
    """On Windows, NumPy 1 has shorter integers, and paths have backslashes."""
    if array.dtype.kind == "U" and array.size:
        return np.char.replace(array, "\\", "/")
    return array.astype(np.int64) if array.dtype == np.int32 else array


def _keep(archive: zipfile.ZipFile, side: Side) -> Answers | None:
    case, model, record = side.case, side.model, side.measurements.get("outputs")
    if not (model and record):
        return None
    answers = Answers(case.model, case.framework, case.target, side.tolerance, record.in_effect.is_nested, {})
    answers.is_script = model.format == "script"
    if not (found := side.once(compare.behaviour_of)):
        return answers if answers.is_script else None
    answers.is_random, total_bytes = found.random, 0
    for one, arrays in islice(_inferences(model, found), 0 if found.random else _MOST_INFERENCES):
        total_bytes += sum(array.nbytes for array in arrays.values())
        label = ", ".join(filter(None, [Path(one.sample).name, f"step {one.step}" * bool(one.step)]))
        kept = Kept(label, len(archive.filelist), list(arrays), one.folded or total_bytes > _MOST_WHOLE_BYTES)
        kept.failure = None if one.status == "ok" else words.STATUSES[one.status]
        for place, array in enumerate(map(_as_anywhere, arrays.values())):
            with archive.open(f"{kept.number}-{place}.npy", "w") as file:
                np.save(file, fold(array) if kept.folded and not one.folded else array, allow_pickle=False)
        answers.inferences[_key(model, one)] = kept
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
