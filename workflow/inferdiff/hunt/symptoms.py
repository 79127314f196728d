"""Says how two versions differed on a model, in words that are the same whenever the fault is the same."""

import re
from collections.abc import Iterable

import numpy as np
from onnx import TensorProto

from inferdiff.hunt.generator.generate import TestCase
from inferdiff.hunt.runner import Seen
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors

# A difference has to pass the tolerance by this factor, so that rounding does not use up the search.
_MARGIN = 4
_SOURCE_LINE = r"[\w.-]+\.(?:cc|cpp|cu|h|hpp):\d+"
_PATH = re.compile(r"(?:[\w.+-]*/)+")
_TENSOR = re.compile(r"(?<![A-Za-z0-9])[xct]\d+(?![A-Za-z0-9])")
_NUMBERS = re.compile(rf"({_SOURCE_LINE})|(?<![A-Za-z])[-?\d][-?\d\s,.xe]*")


def of_failure(seen: Seen, operators: Iterable[str]) -> str:
    """The message without names, sizes and paths. If it names a line of source, the operator is left out too."""
    if seen.status != "failed":
        return seen.status  # a stray write ends in one signal or another
    text = _TENSOR.sub("", _PATH.sub("", seen.message))
    if re.search(_SOURCE_LINE, text):
        text = re.sub("|".join(sorted(operators, key=len, reverse=True)), "", text)
    return "failed: " + " ".join(_NUMBERS.sub(lambda match: match[1] or " ", text).split())[-400:]


def names_its_cause(symptom: str) -> bool:
    """Whether this symptom alone shows that two models share a cause."""
    return bool(re.search(_SOURCE_LINE, symptom))


class OutputCheck:
    """Compares outputs as the gate does, with a wider tolerance."""

    def __init__(self, tolerance: Tolerance, low_precision: bool) -> None:
        self._tolerance, self._low_precision = tolerance, low_precision

    def _allowance(self, test_case: TestCase) -> tensors.Allowance:
        graph = test_case.example.model.graph
        halves = any(array.dtype == np.float16 for array in test_case.example.feeds[0].values()) or any(
            attribute.name == "to" and attribute.i == TensorProto.FLOAT16
            for node in graph.node
            for attribute in node.attribute
        )
        allowed = tensors.allowance(self._tolerance, low_precision=halves or self._low_precision)
        return tensors.Allowance(_MARGIN * allowed.rtol, _MARGIN * allowed.atol, _MARGIN * allowed.half_rtol)

    @np.errstate(all="ignore")  # a faulty kernel can return any bits
    def difference(
        self, test_case: TestCase, first: list[tensors.Arrays], second: list[tensors.Arrays], loosely: bool = False
    ) -> str | None:
        """How the outputs differ: "values", "shape", "dtype" or "missing". None if they agree."""
        for before, after in zip(first, second, strict=True):
            if _identical(before, after):
                continue
            for found in tensors.compare(before, after, self._allowance(test_case), loosely=loosely):
                if found.differs == "values" and (found.max_absolute_error or 0) <= 2.01 * test_case.rounding_step:
                    continue
                if found.differs:
                    return "values" if found.differs == "finiteness" else found.differs
        return None


def _identical(first: tensors.Arrays, second: tensors.Arrays) -> bool:
    return first.keys() == second.keys() and all(
        array.dtype == second[name].dtype and np.array_equal(array, second[name]) for name, array in first.items()
    )
