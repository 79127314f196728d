"""Reads the outputs that probes stored. Large ones are mapped, so that they cost memory only while in use."""

import os
import struct
import zipfile
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inferdiff.errors import UserError
from inferdiff.records.outputs import Inference, OutputRun, Pass
from inferdiff.stats.tensors import Arrays

_LEAST_MAPPED_BYTES = 1 << 20
_MEMBER_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the member's name and of its extra field


@lru_cache(maxsize=8)
def _members(path: str, size_bytes: int) -> list[zipfile.ZipInfo]:
    with zipfile.ZipFile(path) as archive:
        return archive.infolist()


def _read(path: str, first: int, count: int) -> list[NDArray[Any]]:
    """An .npz is a ZIP file that is not compressed, so each array lies in it in one piece."""
    if not os.path.exists(path):
        raise UserError(f"{path}: is missing. Restore it, or delete results/outputs and run again.")
    arrays = []
    with open(path, "rb") as file:
        for member in _members(os.path.abspath(path), os.path.getsize(path))[first : first + count]:
            file.seek(member.header_offset)
            file.seek(sum(_MEMBER_HEADER.unpack(file.read(_MEMBER_HEADER.size))), os.SEEK_CUR)
            if member.file_size < _LEAST_MAPPED_BYTES:
                arrays.append(np.lib.format.read_array(file))
                continue
            np.lib.format.read_magic(file)
            shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
            arrays.append(np.asarray(np.memmap(path, dtype, "r", file.tell(), shape, "F" if fortran else "C")))
    return arrays


def read_outputs(run: OutputRun) -> Arrays:
    return dict(zip((tensor.name for tensor in run.tensors), _read(run.file, 0, len(run.tensors)), strict=True))


def read_inference(pass_: Pass, inference: Inference) -> Arrays:
    names = pass_.names if inference.names is None else inference.names
    return dict(zip(names, _read(inference.file, inference.first, len(names)), strict=True))
