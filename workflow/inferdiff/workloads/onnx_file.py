"""Reads what an ONNX file declares."""

from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

from inferdiff.errors import UnreadableModelError, UserError
from inferdiff.records.model import Declared, Node
from inferdiff.workloads.formats import ITEMS, Contents, check_file
from inferdiff.workloads.onnx_hints import Hints

_WITHOUT_TENSORS = ("input", "output", "value_info")  # skipped for speed


def constants(message: Message) -> Iterator[onnx.TensorProto]:
    """Every tensor, wherever the format allows one: also in functions, subgraphs and sparse tensors."""
    for field, value in message.ListFields():
        if field.message_type and field.name not in _WITHOUT_TENSORS:
            for part in [value] if isinstance(value, Message) else value:
                yield from [part] if isinstance(part, onnx.TensorProto) else constants(part)


def _external(model: onnx.ModelProto) -> Iterator[tuple[onnx.TensorProto, str, int, int | None]]:
    """Each tensor that is stored elsewhere, with its file, offset and length."""
    for tensor in constants(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            fields = {entry.key: entry.value for entry in tensor.external_data}
            yield tensor, fields.get("location", ""), int(fields.get("offset", 0)), int(fields.get("length", 0)) or None


def _external_data(model: onnx.ModelProto) -> dict[str, int]:
    ends: dict[str, int] = {}
    for _, name, offset, length in _external(model):
        ends[name] = max(ends.get(name, 0), offset + (length or 0))
    return ends


def with_weights(path: str) -> onnx.ModelProto:
    """`onnx.load` refuses external data behind a link, and every Hugging Face snapshot is made of links."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    for tensor, name, offset, length in list(_external(model)):
        with (Path(path).parent / name).open("rb") as file:
            file.seek(offset)
            tensor.raw_data = file.read(length if all(tensor.dims) else 0)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return model


def external_data(path: str, where: str) -> dict[str, int]:
    """Each file's name beside the model, and the size that it must have."""
    ends = _external_data(without_weights(path, where))
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in ends):
        raise UnreadableModelError(f"{where}: {path} names external data outside its folder. Export it again.")
    return ends


def _external_files(model: onnx.ModelProto, path: str, where: str) -> list[str]:
    names = external_data(path, where) if _external_data(model) else {}
    ends = {str(Path(path).parent / name): end for name, end in names.items()}
    for file, end in ends.items():
        if not Path(file).is_file():
            raise UserError(f"{where}: {path} keeps its external data in {file}, which is missing. Copy it there.")
        check_file(file, where)
        if Path(file).stat().st_size < end:
            raise UnreadableModelError(f"{where}: {file}, the external data of {path}, is truncated. Copy it again.")
    return list(ends)


def _declared(hints: Hints, value: onnx.ValueInfoProto, where: str) -> Declared:
    kind = value.type.optional_type.elem_type if value.type.HasField("optional_type") else value.type
    sequence = kind.HasField("sequence_type")
    tensor = (kind.sequence_type.elem_type if sequence else kind).tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
    if dtype is None or dtype.kind not in "fiubO" or dtype.type.__module__ != "numpy":
        raise UnreadableModelError(
            f"{where}: input `{value.name}` cannot be fed. It must be a tensor of strings or of a NumPy number type, "
            "or a sequence of those."
        )
    shape: list[int | str] = [size.dim_value if size.dim_value > 0 else size.dim_param for size in tensor.shape.dim]
    name, is_whole = value.name, dtype.kind in "iu"
    is_table = dtype.kind == "f" and bool(shape) and isinstance(shape[-1], int)
    return Declared(
        name,
        "str" if dtype.kind == "O" else dtype.name,
        [*([ITEMS] if sequence else []), *shape] if tensor.HasField("shape") else None,
        hints.table_rows(name) if is_whole else None,
        hints.words(name) if dtype.kind == "O" else [],
        hints.compared_range(name, all(size == 1 for size in shape), is_whole) if dtype.kind in "fiu" else None,
        hints.columns(name, int(shape[-1])) if is_table else [],
        sequence,
        hints.threshold_range(name) if dtype.kind in "fiu" else None,
        hints.takes_negatives(name),
    )


def without_weights(path: str, where: str) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output or (model.ir_version >= 3 and not model.opset_import):
        raise UnreadableModelError(f"{where}: {path} is truncated, or is no ONNX model. Copy or export it again.")
    return model


def contents(model: onnx.ModelProto, path: str, where: str) -> Contents:
    weights, hints = {tensor.name for tensor in model.graph.initializer}, Hints(model.graph)
    return Contents(
        [_declared(hints, value, where) for value in model.graph.input if value.name not in weights],
        [value.name for value in model.graph.output],
        _external_files(model, path, where),
    )


def node_name(node: onnx.NodeProto) -> str:
    return str(node.name or node.output[0])


def nodes(path: str) -> list[Node]:
    graph = without_weights(path, path).graph
    return [Node(node_name(node), node.op_type, list(node.input), list(node.output)) for node in graph.node]
