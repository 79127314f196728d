"""Writes a model's input tensors once, so that every version reads the same bytes."""

import json
import shutil
from pathlib import Path

from inferdiff import checksums
from inferdiff.files import replacing, write_record, write_text
from inferdiff.records.model import Model, Prepared, input_paths
from inferdiff.worker import tensors
from inferdiff.worker.workload import DESCRIPTION, RECORDS, SAMPLES
from inferdiff.workloads import builtin, program, workload


def _write_samples(model: Model, folder: Path) -> list[tuple[int, list[str]]]:
    """One array after another, in one file. Returns where each sample starts, and the inputs that it holds."""
    places = []
    with replacing(folder / SAMPLES) as temporary, temporary.open("wb") as file:
        for index in model.stored:
            feed = workload.sample(model, index)
            places.append((file.tell(), list(feed)))
            for array in feed.values():
                tensors.write(file, array)
    return places


def _write_workload(model: Model, folder: Path) -> None:
    """What `worker/workload.py` reads. A model that repeats one plain inference has no such file."""
    sequences = [input_.name for input_ in model.inputs if input_.sequence]
    if model.samples or model.steps or sequences:
        description = {
            "samples": _write_samples(model, folder) if model.samples else [],
            "steps": model.steps,
            "carry": model.carry,
            "decoder": model.decoder,
            "sequences": sequences,
        }
        write_text(folder / DESCRIPTION, json.dumps(description))


def prepare(model: Model, record: str) -> None:
    shutil.rmtree(Path(record).parent, ignore_errors=True)
    path, _ = builtin.files(model)
    for seed, (input_, stored) in enumerate(zip(model.inputs, input_paths(record, model).values(), strict=True)):
        array = workload.first_value(input_, seed)
        with replacing(Path(stored)) as temporary, temporary.open("wb") as file:
            tensors.write(file, array)
    if model.is_program:
        program.write_samples(model, Path(record).with_name(RECORDS))
    else:
        _write_workload(model, Path(record).parent)
    nodes = []
    if model.format == "onnx":
        from inferdiff.workloads import onnx_file

        nodes = onnx_file.nodes(path)
    write_record(Path(record), Prepared(model=model, nodes=nodes))
    checksums.seal(Path(record).parent)
