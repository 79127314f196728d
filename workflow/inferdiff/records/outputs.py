"""A model's outputs, and how two versions' differ."""

from typing import Literal

from msgspec import Struct, field

from inferdiff.records.explanation import Explanation
from inferdiff.records.names import Status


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


class Inference(Struct, omit_defaults=True):
    """One inference of a workload. Its outputs are arrays of an .npz that it shares with its neighbours."""

    sample: str  # the sample's file, or the shape
    step: int | None = None  # counted from 1
    file: str = ""
    first: int = 0  # the number of its first array in that file
    folded: bool = False  # large outputs are stored as short summaries
    token: list[int] | None = None  # the next one that a decoder chose, for each row of the batch
    status: Status = "ok"
    message: str | None = None


class Pass(Struct):
    """All samples, shapes or steps, in order, on one loaded model."""

    threads: int
    names: list[str]  # of the outputs
    inferences: list[Inference]
    generated: bool = False  # its shapes are our choice, so a model need not take them
    unreached: int = 0  # samples or shapes that were not run, after too many failures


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
    part: str | None = None  # where it differs, if not all over, such as "indices 4 to 83 of axis 1"
    sample: str | None = None
    step: int | None = None
    rounding: float | None = None  # how far rounding moves the baseline, where that explains the difference


class Rounding(Struct):
    """A difference that is no larger than what rounding does to the baseline."""

    sample: str
    step: int | None
    threads: int
    output: str
    movement: float  # the largest absolute change of that output


class CrossCheck(Explanation, kw_only=True):
    rounding: list[Rounding] = []
    left_out: list[str] = []  # samples or shapes at which the baseline is no measure of the candidate
    corrected: bool = False  # the reference implementations side with the candidate
    no_further: bool = False  # a variant is as close to its model as it was
    notes: list[str] = []  # `{baseline}` and `{candidate}` stand for the versions' names


class Opinion(Struct):
    source: str = field(name="referee")
    outputs: OutputRun | None = None
    message: str | None = None
