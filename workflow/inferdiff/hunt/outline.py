"""Describes a cause's smallest model: the shapes, attributes and constants that trigger the fault."""

from typing import TYPE_CHECKING, Any

from inferdiff.records.hunt import Step

if TYPE_CHECKING:
    import onnx

_MOST_VALUES = 8  # of a constant that is written out


def _value(value: Any) -> str:
    import onnx

    if isinstance(value, onnx.TensorProto):
        array = onnx.numpy_helper.to_array(value)
        is_short = array.size <= (_MOST_VALUES if array.dtype.kind in "iub" else 1)
        return _value(array.tolist()) if is_short else f"{array.dtype}{list(array.shape)}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return (
        "a subgraph"
        if isinstance(value, onnx.GraphProto)
        else f"{value:.4g}"
        if isinstance(value, float)
        else str(value)
    )


def _settings(node: "onnx.NodeProto", constants: dict[str, "onnx.TensorProto"]) -> str:
    import onnx

    formal = onnx.defs.get_schema(node.op_type).inputs if onnx.defs.has(node.op_type) else []
    given = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
    for at, name in enumerate(node.input):
        if name in constants:
            given[formal[at].name if at < len(formal) else f"input {at + 1}"] = constants[name]
    return ", ".join(f"{name}={_value(value)}" for name, value in given.items())


def steps(path: str) -> list[Step]:
    import onnx  # It is slow to import, and most runs have no hunt.

    graph = onnx.load(path).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    found: list[Step] = []
    places: dict[str, int] = {}
    for value in (value for value in graph.input if value.name not in constants):
        tensor = value.type.tensor_type
        sizes = [size.dim_param or size.dim_value for size in tensor.shape.dim]
        places[value.name] = len(found)
        found.append(Step("", f"{onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)}{_value(sizes)}"))
    for node in graph.node:
        takes = sorted({places[name] for name in node.input if name in places})
        places |= dict.fromkeys(node.output, len(found))
        found.append(Step(node.op_type, _settings(node, constants), takes))
    return found
