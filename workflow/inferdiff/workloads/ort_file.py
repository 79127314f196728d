"""Reads an .ort file, ONNX Runtime's own format, into an ONNX model that is enough to choose its inputs.

The numbers are the places of the fields in ONNX Runtime's schema, ort.fbs, which only ever adds to them.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from flatbuffers import number_types, table

from inferdiff.errors import UnreadableModelError

_TENSOR, _SEQUENCE = 1, 2
_LARGEST_CONSTANT_BYTES = 1 << 16


class _Table(table.Table):  # type: ignore[misc]
    def _at(self, place: int) -> int:
        return int(self.Offset(4 + 2 * place))

    def number(self, place: int, kind: Any) -> Any:
        return self.GetSlot(4 + 2 * place, 0, kind)

    def numbers(self, place: int, kind: Any) -> Any:
        return self.GetVectorAsNumpy(kind, at) if (at := self._at(place)) else ()

    def text(self, place: int) -> str:
        return str(self.String(self.Pos + at).decode()) if (at := self._at(place)) else ""

    def child(self, place: int) -> "_Table | None":
        return _Table(self.Bytes, self.Indirect(self.Pos + at)) if (at := self._at(place)) else None

    def required(self, place: int) -> "_Table":
        if (child := self.child(place)) is None:
            raise ValueError("a part is missing")
        return child

    def _items(self, place: int) -> range:
        at = self._at(place)
        return range(self.Vector(at), self.Vector(at) + 4 * self.VectorLen(at), 4) if at else range(0)

    def strings(self, place: int) -> list[bytes]:
        return [self.String(item) for item in self._items(place)]

    def names(self, place: int) -> list[str]:
        return [name.decode() for name in self.strings(place)]

    def children(self, place: int) -> Iterator["_Table"]:
        return (_Table(self.Bytes, self.Indirect(item)) for item in self._items(place))


def _type(info: _Table) -> onnx.TypeProto:
    kind = info.number(1, number_types.Uint8Flags)
    if kind == _SEQUENCE:
        return onnx.helper.make_sequence_type_proto(_type(info.required(2).required(0)))
    if kind != _TENSOR:
        return onnx.TypeProto()
    tensor = info.required(2)
    shape = tensor.child(1)
    sizes = (dimension.required(0) for dimension in shape.children(0)) if shape else ()
    dimensions = [size.number(1, number_types.Int64Flags) or size.text(2) or None for size in sizes]
    return onnx.helper.make_tensor_type_proto(tensor.number(0, number_types.Int32Flags), dimensions if shape else None)


def _constant(stored: _Table) -> onnx.TensorProto:
    """A large one keeps its shape alone, which is all that is asked of it."""
    tensor = onnx.TensorProto(name=stored.text(0), dims=stored.numbers(2, number_types.Int64Flags))
    if 0 < len(data := stored.numbers(4, number_types.Uint8Flags)) <= _LARGEST_CONSTANT_BYTES:
        tensor.data_type, tensor.raw_data = stored.number(3, number_types.Int32Flags), data.tobytes()
    return tensor


def _node(stored: _Table) -> onnx.NodeProto:
    attributes = (
        onnx.AttributeProto(
            name=one.text(0),
            i=one.number(4, number_types.Int64Flags),
            floats=one.numbers(8, number_types.Float32Flags),
            ints=one.numbers(9, number_types.Int64Flags),
            strings=one.strings(10),
        )
        for one in stored.children(10)
    )
    return onnx.NodeProto(
        name=stored.text(0),
        op_type=stored.text(5),
        input=stored.names(8),
        output=stored.names(9),
        attribute=attributes,
    )


def _graph(content: bytes) -> onnx.GraphProto:
    if content[4:8] != b"ORTM":
        raise ValueError("it is another kind of file")
    graph = _Table(content, struct.unpack_from("<I", content)[0]).required(1).required(7)
    values = {value.text(0): value for value in graph.children(1)}
    return onnx.GraphProto(
        input=[onnx.helper.make_value_info(name, _type(values[name].required(2))) for name in graph.names(5)],
        output=[onnx.ValueInfoProto(name=name) for name in graph.names(6)],
        initializer=map(_constant, graph.children(0)),
        node=map(_node, graph.children(2)),
    )


def outline(path: str, where: str) -> onnx.ModelProto:
    try:
        return onnx.ModelProto(graph=_graph(Path(path).read_bytes()))
    except (struct.error, KeyError, TypeError, ValueError, RecursionError):
        raise UnreadableModelError(
            f"{where}: {path} is truncated, or is no .ort model. Copy or convert it again."
        ) from None
