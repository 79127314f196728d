"""Reads each case's measurements."""

from functools import cache
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from inferdiff.files import read_record
from inferdiff.plan.records import Plan, PlannedCase
from inferdiff.records.leak import Leak
from inferdiff.records.measurement import Batches, Layers, Measurement, Memory
from inferdiff.records.outputs import Outputs
from inferdiff.records.timing import Timing

T = TypeVar("T")


class Evidence(Struct):
    planned: PlannedCase
    outputs: Outputs | None = None
    memory: Memory | None = None
    timing: Timing | None = None
    leak: Leak | None = None
    layers: Layers | None = None
    batches: Batches | None = None

    @property
    def measurements(self) -> dict[str, Measurement]:
        found = {
            "outputs": self.outputs,
            "memory": self.memory,
            "latency": self.timing and self.timing.versions[self.planned.label],
            "leak": self.leak,
            "layers": self.layers,
            "batches": self.batches,
        }
        return {kind: one for kind, one in found.items() if one}


def read(plan: Plan) -> list[Evidence]:
    @cache
    def timing(path: str) -> Timing:
        return read_record(Path(path), Timing)

    def one(case: PlannedCase, kind: str, record: type[T]) -> T | None:
        return read_record(Path(case.results[kind]), record) if kind in case.results else None

    return [
        Evidence(
            case,
            one(case, "outputs", Outputs),
            one(case, "memory", Memory),
            timing(case.results["latency"]) if "latency" in case.results else None,
            one(case, "leak", Leak),
            one(case, "layers", Layers),
            one(case, "batches", Batches),
        )
        for case in plan.cases
    ]
