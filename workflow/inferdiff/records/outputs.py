"""A model's outputs, and how two versions' differ."""

from typing import Literal

from msgspec import Struct

from inferdiff.records.measurement import Measurement


class Tensor(Struct):
    name: str
    shape: list[int]
    dtype: str
    all_zero: bool
    finite: bool


class OutputRun(Struct):
    threads: int
    file: str  # an .npz with the arrays in the order of `tensors`
    tensors: list[Tensor]


class Outputs(Measurement, kw_only=True):
    runs: list[OutputRun] = []


class OutputDifference(Struct):
    name: str
    threads: int
    differs: Literal["missing", "shape", "dtype", "finiteness", "values"] | None = None
    detail: str | None = None
    max_absolute_error: float | None = None
    max_relative_error: float | None = None  # over the baseline's largest value
    allowed_error: float | None = None
    cosine_similarity: float | None = None
    top1_agreement: float | None = None
