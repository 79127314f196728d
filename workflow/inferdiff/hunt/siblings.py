"""Rewrites a model with a related operator in place of one of its own, to learn which operators share a fault."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx
from onnx import numpy_helper

from inferdiff.diagnose.reduce.example import Example
from inferdiff.hunt.generator.generate import RECIPES, TestCase

_LARGEST_FAMILY = 10  # a larger one, such as all functions of one value, shares a recipe but hardly a kernel


def _respell(model: onnx.ModelProto, node: onnx.NodeProto, operator: str) -> None:
    """Changes a node's operator. In some opsets an attribute of one, such as `axes`, is an input of the other."""
    opset = model.opset_import[0].version
    old, new = (onnx.defs.get_schema(name, opset) for name in (node.op_type, operator))
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    stored |= {other.output[0]: other.attribute[0].t for other in model.graph.node if other.op_type == "Constant"}
    last = old.inputs[min(len(node.input), len(old.inputs)) - 1].name
    if last in new.attributes and node.input[-1] in stored:
        node.attribute.append(
            onnx.helper.make_attribute(last, numpy_helper.to_array(stored[node.input.pop()]).tolist())
        )
    for attribute in list(node.attribute):
        if attribute.name not in new.attributes:
            node.attribute.remove(attribute)
            if attribute.name == new.inputs[-1].name:
                node.input.append(f"{node.name}_{attribute.name}")
                model.graph.initializer.append(numpy_helper.from_array(np.array(attribute.ints), node.input[-1]))
    node.op_type = operator


def _swapped(test_case: TestCase, old: str, new: str) -> TestCase | None:
    """The same model with another operator, if that is valid."""
    model = onnx.ModelProto()
    model.CopyFrom(test_case.example.model)
    try:
        for node in model.graph.node:
            if node.op_type == old:
                _respell(model, node, new)
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, onnx.defs.SchemaError, ValueError):
        return None
    return replace(test_case, example=Example(model, test_case.example.feeds))


def of(test_case: TestCase) -> Iterator[TestCase]:
    """Each valid model that differs in one operator, which is built by the same recipe."""
    for operator in test_case.operators:
        family = [name for name, recipe in RECIPES.items() if recipe.build is RECIPES[operator].build]
        for sibling in family if len(family) <= _LARGEST_FAMILY else ():
            if sibling != operator and (swapped := _swapped(test_case, operator, sibling)):
                yield swapped
