"""A model, as the rest of the workflow sees it."""

from pathlib import Path

from msgspec import Struct

from inferdiff.files import FORMAT
from inferdiff.records.names import Format


class Declared(Struct):
    """What a model's file says of one input. A dimension that is text is symbolic."""

    name: str
    dtype: str
    shape: list[int | str] | None
    table_rows: int | None = None  # it indexes a table of this many rows


class Image(Struct):
    scale: float
    mean: list[float]
    bgr: bool
    channels_first: bool


class Input(Struct, omit_defaults=True):
    name: str
    dtype: str
    shape: list[int]
    range: list[float] | None = None  # of generated values
    file: str | None = None
    image: Image | None = None
    max_shape: list[int] | None = None
    guessed: list[str] = []
    batched: bool = True

    @property
    def values(self) -> str:
        if self.range is None:
            return f"from {Path(self.file or '').name}"
        low, high = self.range
        return f"all {low:g}" if low == high else f"uniform in [{low:g}, {high:g})"


class Model(Struct, kw_only=True):
    format: Format
    hash: str  # of its files and its input files
    builtin: str | None = None
    path: str = ""
    weights: str | None = None
    revision: str | None = None  # on Hugging Face
    size_bytes: int = 0
    inputs: list[Input] = []
    outputs: list[str] = []
    unreadable: str | None = None


class Node(Struct, array_like=True):
    name: str
    operator: str
    inputs: list[str]
    outputs: list[str]


class Prepared(Struct, kw_only=True):
    """`model.json`. The input tensors lie beside it."""

    format: int = FORMAT
    model: Model
    nodes: list[Node]  # ONNX only


def input_paths(receipt: str, model: Model) -> dict[str, str]:
    return {one.name: str(Path(receipt).with_name(f"input{index}.npy")) for index, one in enumerate(model.inputs)}


class InputUsed(Struct):
    name: str
    dtype: str
    shape: list[int]
    values: str
    guessed: list[str]
