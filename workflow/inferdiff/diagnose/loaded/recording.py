"""Runs a program on the baseline, and keeps the inputs that it gives its models."""

import os
import shutil
from pathlib import Path

from inferdiff.config.schema import ModelEntry
from inferdiff.probes.launch import Launch
from inferdiff.probes.process import ProbeProcess
from inferdiff.system import sharing
from inferdiff.workloads import formats

_SAMPLES = 8


def _shortest(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)


def entries(launch: Launch, worst_sample: str | None, folder: Path) -> dict[str, ModelEntry]:
    """By the path of each model's file. The inputs go into `folder`, with those for the worst sample first."""
    labels = launch.model.samples
    spread = range(0, max(len(labels), 1), len(labels) // _SAMPLES + 1)
    numbers = list(dict.fromkeys([labels.index(worst_sample) if worst_sample in labels else 0, *spread]))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with sharing.machine(alone=True), ProbeProcess(launch) as probe:
        probe.ready()
        seen = probe.call("record", steps=len(numbers) + 1, numbers=numbers, folder=str(folder.absolute()))
    paths = [note["model"] for note in seen["models"]]
    found = {}
    for path in paths:
        if format := formats.SUFFIXES.get(Path(path).suffix.lower()):
            weights = [other for other in paths if Path(other).suffix == formats.WEIGHTS.get(format)]
            found[_shortest(path)] = ModelEntry(
                path=_shortest(path),
                weights=_shortest(weights[0]) if len(weights) == 1 else None,
                samples=[_shortest(note["file"]) for note in seen["feeds"] if note["fed"] == path],
            )
        elif Path(path).suffix not in (*formats.WEIGHTS.values(), ".pbtxt"):
            found[_shortest(path)] = ModelEntry(path=_shortest(path))
    return found
