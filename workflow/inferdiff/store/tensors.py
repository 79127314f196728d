"""Reads the outputs that probes stored."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inferdiff.errors import UserError
from inferdiff.records.outputs import OutputRun
from inferdiff.stats.tensors import Arrays


@lru_cache(maxsize=4)
def _stored(file: str) -> list[NDArray[Any]]:
    if not Path(file).exists():
        raise UserError(f"{file}: is missing. Restore it, or delete results/outputs and run again.")
    with np.load(file) as arrays:
        return [arrays[f"arr_{index}"] for index in range(len(arrays.files))]


def read_outputs(run: OutputRun) -> Arrays:
    return {tensor.name: array for tensor, array in zip(run.tensors, _stored(run.file), strict=True)}
