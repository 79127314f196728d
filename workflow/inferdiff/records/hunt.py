"""What a hunt is asked for, and what it found."""

from typing import Annotated

from msgspec import Struct

from inferdiff.records.names import Aspect
from inferdiff.records.settings import Dimension, Positive, doc


class Hunt(Struct):
    """The settings of a hunt."""

    budget_s: Annotated[Positive, doc("How long it searches.")] = 120.0
    seed: Annotated[Dimension, doc("Chooses the generated models.")] = 0
    operators: Annotated[list[str], doc("The ONNX operators to try. By default, all.")] = []


class Cause(Struct, kw_only=True):
    framework: str
    baseline: str
    candidate: str
    aspect: Aspect
    operators: list[str]  # those of its smallest model
    model: str  # that model's path
    finding: str  # the id of its finding


class HuntSummary(Struct, kw_only=True):
    tried: int
    operators_covered: int
    causes: list[Cause]
