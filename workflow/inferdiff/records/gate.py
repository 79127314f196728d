"""What the gate asks, and what it was answered."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

Answer = Literal["passed", "failed", "accepted", "inconclusive", "not_applicable"]


class Gate(Struct):
    aspects: list[str]  # a regression in one of these fails the gate
    required: list[str]  # those of them that need an answer
    named: list[str] = []  # those that the user listed: they need an answer even where their probe is left out


class Check(Struct, kw_only=True):
    """Whether one model gets worse in one aspect. It is inconclusive until evidence says otherwise."""

    model: str
    framework: str
    target: str
    aspect: str
    baseline: str
    candidate: str
    answer: Answer = "inconclusive"
    reason: str = ""
    finding: str | None = None  # the id of the one that answers it
    machine: str | UnsetType = UNSET  # in a merged report
