"""A model, as the rest of the workflow sees it."""

import re
import sys
from pathlib import Path
from string import ascii_lowercase
from typing import TypeGuard

from msgspec import Struct

from inferdiff.files import FORMAT
from inferdiff.records.names import FIXED_SHAPES, PROGRAMS, Format

Shapes = dict[str, list[int]]  # by input
_BOUNDS = re.compile(r"(\d*)\.\.(\d*)")


class Declared(Struct):
    """What a model's file says of one input. A dimension that is text is symbolic, or bounds such as `32..64`."""

    name: str
    dtype: str  # empty where it takes any
    shape: list[int | str] | None
    table_rows: int | None = None  # it indexes a table of this many rows
    words: list[str] = []  # the strings that the model knows
    range: list[float] | None = None  # of the constants that it is tested to equal
    columns: list[list[float]] = []  # the same for each place on its last axis, as trees give it
    sequence: bool = False  # a list of tensors; the first dimension of `shape` is its length
    wider_range: list[float] | None = None  # around the thresholds that it is compared with
    takes_negatives: bool = True


class Image(Struct, omit_defaults=True):
    scale: float
    mean: list[float]
    bgr: bool
    channels_first: bool
    follows_depth: bool = False  # `scale` is the default for 8 bits, and deeper images get their own
    own_sides: tuple[bool, bool] = (False, False)  # whether each file keeps its width, and its height


class Input(Struct, omit_defaults=True):
    name: str
    dtype: str
    shape: list[int]  # in the first inference
    range: list[float] | None = None  # of generated values
    columns: list[list[float]] = []  # a range for each place on the last axis, within `range`
    wider_range: list[float] | None = None  # for one further inference, which may fail
    takes_negatives: bool = True
    file: str | None = None
    image: Image | None = None
    max_shape: list[int] | None = None
    guessed: list[str] = []
    batched: bool = True
    step: int = 1  # between the sizes up to `max_shape`
    declared: list[int | str] | None = None  # the shape in the model's file
    words: list[str] = []  # generated strings are drawn from these
    counting: bool = False  # it holds positions: 0, 1, 2 and so on along the last axis
    sequence: bool = False  # it is fed as a list of the items along its first axis
    sampled: bool = False  # it comes from each sample; `file` is the first
    made_up: bool = False  # neither the user nor the input's name says what values it takes
    seed: int | None = None  # by default, its place among the inputs
    array: str | None = None  # its name in an .npz, where that differs
    to_channels_last: bool = False  # its files have the channels first, and the model has them last

    @property
    def itemsize(self) -> int:
        """Bytes for each value. For a string it is an estimate."""
        return {"bool": 1, "str": 64}.get(self.dtype) or int(self.dtype.lstrip(ascii_lowercase)) // 8

    @property
    def open_axes(self) -> list[int]:
        """Those whose size the model's file does not give."""
        return [axis for axis, size in enumerate(self.declared or []) if isinstance(size, str)]

    @property
    def values(self) -> str:
        if self.file:
            return f"from {Path(self.file).name}"
        if self.counting:
            return "counting from 0"
        if self.range is None:
            return f"drawn from {', '.join(self.words[:3])}{' and more' * (len(self.words) > 3)}"
        if self.columns:
            return "uniform around the thresholds of each column"
        low, high = self.range
        return f"all {low:g}" if low == high else f"uniform in [{low:g}, {high:g})"


class InputUsed(Struct):
    name: str
    dtype: str
    shape: list[int]
    values: str
    guessed: list[str]
    made_up: bool = False


class Model(Struct, kw_only=True):
    format: Format
    hash: str  # of its files, its input files and samples, and how they are run
    content: str = ""  # a hash of those files alone, which is the same on every system
    builtin: str | None = None
    path: str = ""
    weights: str | None = None
    revision: str | None = None  # on Hugging Face
    size_bytes: int = 0
    inputs: list[Input] = []
    outputs: list[str] = []
    unreadable: str | None = None
    needs_hint: str | None = None  # what the user has to say of its inputs
    unknown_shapes: dict[str, list[int | None]] = {}  # the reason for that, where trying sizes can replace the hint
    samples: list[str] = []  # their files, in order
    stored: list[int] = []  # the samples that are stored beside the record, for timing, memory and leaks
    other_shapes: list[Shapes] = []  # generated inputs also run in these shapes
    other_values: list[str] = []  # and with these kinds of values
    seed: int = 0  # for the framework's random operators
    varies: bool = False  # `max_shape` or the samples change the shapes
    carry: dict[str, str] = {}  # for each such input, the output that it takes
    steps: int | None = None  # for each sample; without it, the state runs through all samples
    decoder: dict[str, str] = {}  # a decoder's inputs, by role
    # The rest is for the user's own program, whose `samples` are labels such as `queries.txt:3`.
    function: str | None = None
    home: str | None = None  # the folder that it runs in, unless that is the working directory
    sample_files: list[str] = []
    reads: str | None = None  # the folder that lists the files which it was seen to read
    requirements: list[str] = []  # of its inline metadata
    requires_python: str | None = None

    @property
    def is_program(self) -> bool:
        return self.format in PROGRAMS

    @property
    def has_own_inputs(self) -> bool:
        return self.is_program or any(input_.file for input_ in self.inputs)

    @property
    def sequence_length(self) -> int:
        """The number of inferences that are timed before the first comes again."""
        return max(len(self.stored), 1) * (self.steps or 1)

    def inputs_used(self) -> list[InputUsed]:
        def values(input_: Input) -> str:
            if input_.name in self.carry:
                return f"{input_.values} at first, then the output {self.carry[input_.name]}"
            return f"from {len(self.samples)} samples" if input_.sampled and len(self.samples) > 1 else input_.values

        return [
            InputUsed(input_.name, input_.dtype, input_.shape, values(input_), input_.guessed, input_.made_up)
            for input_ in self.inputs
        ]

    @property
    def advice(self) -> str:
        """What to check where the model fails on every version, or nothing if its inputs are the user's own."""
        sentences = [
            f"The shape {input_.shape} of {input_.name} is not the {input_.declared} that the file declares."
            for input_ in self.inputs
            if input_.declared and not fits(input_.declared, input_.shape) and self.format in FIXED_SHAPES
        ]
        guessed = (one for one in self.inputs if one.guessed and any(one.shape[at] > 1 for at in one.open_axes))
        if input_ := next(guessed, None):
            sentences.append(f"The shape {input_.shape} of {input_.name} is a guess, which `--shape` replaces.")
        # Whole numbers are the likeliest cause, as they are often rates, lengths or indices.
        if made_up := sorted((input_ for input_ in self.inputs if input_.made_up), key=lambda i: i.dtype[0] == "f"):
            listed = ", ".join(f"{input_.name} ({input_.values})" for input_ in made_up[:5])
            name = made_up[0].name
            sentences.append(
                f"The model may be sound, since inferdiff made up the values of {listed}. Give real ones with "
                f"`--input {name}=FILE`, `--input {name}=NUMBER` or `--samples`, or under `inputs` in the config."
            )
        return " ".join(sentences)


class Node(Struct, array_like=True):
    name: str
    operator: str
    inputs: list[str]
    outputs: list[str]


class PreparedModel(Struct):
    """`model.json` without its nodes, which take long to read."""

    model: Model


class Prepared(Struct, kw_only=True):
    """`model.json`. The input tensors lie beside it."""

    format: int = FORMAT
    model: Model
    nodes: list[Node]  # ONNX only


def is_symbol(dimension: int | str) -> TypeGuard[str]:
    """Whether it is a name, which ties together all dimensions that have it."""
    return isinstance(dimension, str) and bool(dimension) and not _BOUNDS.fullmatch(dimension)


def within_bounds(dimension: int | str, size: int) -> int:
    """The nearest size that a declared dimension such as `32..64` allows. Others leave it as it is."""
    bounds = _BOUNDS.fullmatch(str(dimension))
    return min(max(size, int(bounds[1] or 0)), int(bounds[2] or sys.maxsize)) if bounds else size


def fits(declared: list[int | str], shape: list[int]) -> bool:
    return len(declared) == len(shape) and all(
        isinstance(fixed, str) or fixed == size for fixed, size in zip(declared, shape, strict=True)
    )


def input_paths(record: str, model: Model) -> dict[str, str]:
    """The inputs of the first inference, beside the model's record."""
    return {input_.name: str(Path(record).with_name(f"input{index}.npy")) for index, input_ in enumerate(model.inputs)}
