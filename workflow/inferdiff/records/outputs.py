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

    sample: str  # the sample's file, the shape, or the kind of values
    step: int | None = None  # counted from 1
    file: str = ""
    first: int = 0  # the number of its first array in that file
    folded: bool = False  # large outputs are stored as short summaries
    token: list[int] | None = None  # the next one that a decoder chose, for each row of the batch
    status: Status = "ok"
    message: str | None = None
    names: list[str] | None = None  # where they are not the pass's: a function's result can change its layout


class Pass(Struct):
    """All samples, shapes or steps, in order, on one loaded model."""

    threads: int
    names: list[str]  # of the outputs
    inferences: list[Inference]
    generated: bool = False  # its shapes and values are our choice, so a model need not take them
    varied: list[str] = []  # the inferences that have the first one's shape, and other values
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
    chance: Literal["same", "open"] | None = None  # whether a random model draws it from one distribution on both
    # Where values differ: the largest error in the whole or in its scores, or the share of the ids that changed.
    relative_error: float | None = None
    top_k: int | None = None  # of a rule that it missed
    first_hit_changed: bool = False


class Drawn(Struct):
    """What many draws from both versions say of a difference in a random model."""

    sample: str
    step: int | None
    threads: int
    output: str
    answer: Literal["same", "differs", "open"]
    detail: str | None = None  # how the distributions differ


class Rounding(Struct):
    """A difference that is no larger than what rounding does to the baseline."""

    sample: str
    step: int | None
    threads: int
    output: str
    movement: float  # the largest absolute change of that output; for ids or a shape, a number of values
    by_outline: bool = False  # the baseline's own shape moves, so single values say nothing


class CrossCheck(Explanation, kw_only=True):
    rounding: list[Rounding] = []
    drawn: list[Drawn] = []
    left_out: list[str] = []  # samples or shapes at which the baseline is no measure of the candidate
    corrected: bool = False  # the reference implementations side with the candidate
    no_further: bool = False  # a variant is as close to its model as it was
    notes: list[str] = []  # `{baseline}` and `{candidate}` stand for the versions' names


class Opinion(Struct):
    source: str = field(name="referee")
    outputs: OutputRun | None = None
    message: str | None = None
