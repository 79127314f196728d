"""Branches, loops, sequences and optionals. Each recipe begins and ends with plain tensors."""

import onnx
from onnx import helper

from inferdiff.hunt.generator.graph import BOOL, INT64, Graph, Value, element_type
from inferdiff.hunt.generator.recipes import MATRICES, WITH_AXES, recipe


def _body(nodes: list[onnx.NodeProto], inputs: list[Value], outputs: list[Value]) -> onnx.GraphProto:
    def declare(values: list[Value]) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(value.name, element_type(value.dtype), value.shape) for value in values]

    return helper.make_graph(nodes, "body", declare(inputs), declare(outputs))


def _combine(graph: Graph, first: Value, second: Value, result: Value) -> onnx.NodeProto:
    return helper.make_node(graph.pick(("Add", "Sub", "Max")), [first.name, second.name], [result.name])


def _like(x: Value, *roles: str) -> list[Value]:
    return [Value(f"{x.name}_{role}", x.dtype, x.shape) for role in roles]


@recipe("If", WITH_AXES, first_only=True)
def _if(graph: Graph, operator: str, x: Value) -> Value:
    other = graph.node("Abs", x)
    then, otherwise = (_body([_combine(graph, x, other, end)], [], [end]) for end in _like(x, "then", "else"))
    return graph.node(operator, graph.operand((), BOOL), then_branch=then, else_branch=otherwise, gives=x.shape)


@recipe("Loop", WITH_AXES, first_only=True)
def _loop(graph: Graph, operator: str, x: Value) -> Value:
    before, after = _like(x, "before", "after")
    step, going, still = Value("step", INT64, ()), Value("going", BOOL, ()), Value("still", BOOL, ())
    nodes = [_combine(graph, before, x, after), helper.make_node("Identity", [going.name], [still.name])]
    body = _body(nodes, [step, going, before], [still, after])
    counts = graph.parameter(graph.between(0, 4)), graph.constant(True)
    return graph.node(operator, *counts, x, body=body, gives=x.shape)


@recipe("Scan", MATRICES, first_only=True)
def _scan(graph: Graph, operator: str, x: Value) -> list[Value]:
    start = graph.operand(x.shape[1:], x.dtype)
    before, row, after, emitted = _like(start, "before", "row", "after", "emitted")
    nodes = [_combine(graph, before, row, after), helper.make_node("Identity", [after.name], [emitted.name])]
    body = _body(nodes, [before, row], [after, emitted])
    return graph.nodes(operator, 2, start, x, body=body, num_scan_inputs=1, scan_input_directions=[graph.between(0, 1)])


@recipe("SequenceConstruct SequenceAt SequenceInsert SequenceErase SequenceLength SequenceMap", WITH_AXES, weight=0.3)
def _sequence(graph: Graph, operator: str, x: Value) -> Value:
    sequence = graph.node("SequenceConstruct", x, graph.operand(x.shape, x.dtype))
    position = graph.pick((None, 0, 1, -1))
    if operator == "SequenceInsert":
        sequence = graph.node(operator, sequence, graph.operand(x.shape, x.dtype), position=position)
    elif operator == "SequenceErase":
        sequence = graph.node(operator, sequence, position=position)
    elif operator == "SequenceMap":
        item, mapped = _like(x, "item", "mapped")
        sequence = graph.node(operator, sequence, body=_body([_combine(graph, item, item, mapped)], [item], [mapped]))
    elif operator == "SequenceLength":
        return graph.node(operator, sequence)
    return graph.node("SequenceAt", sequence, position=graph.pick((0, -1)), gives=x.shape)


@recipe("SplitToSequence ConcatFromSequence", WITH_AXES, weight=0.5)
def _split_and_join(graph: Graph, _: str, x: Value) -> Value:
    axis = graph.axis(x.rank)
    parts = graph.node("SplitToSequence", x, axis=axis, split=graph.between(x.shape[axis] // 8 + 1, x.shape[axis]))
    return graph.node("ConcatFromSequence", parts, axis=axis, gives=x.shape)


@recipe("Optional OptionalGetElement OptionalHasElement", WITH_AXES, first_only=True, weight=0.3)
def _optional(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node("OptionalGetElement" if operator == "Optional" else operator, graph.node("Optional", x))
