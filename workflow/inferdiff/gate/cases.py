"""Reads each case's measurements, and sums them up."""

from functools import cache
from pathlib import Path
from typing import Any

from inferdiff import words
from inferdiff.files import read_record
from inferdiff.plan.records import Plan
from inferdiff.probes import status
from inferdiff.probes.pair import Side
from inferdiff.probes.registry import PROBES
from inferdiff.records.finding import Case, Observation


def read(plan: Plan) -> list[Side]:
    """Their cases have a status, and no figures yet."""

    @cache  # the versions of a model share one timing
    def stored(probe: str, path: str) -> Any:
        return read_record(Path(path), PROBES[probe].record)

    sides = []
    for planned in plan.cases:
        names = {name: getattr(planned, name) for name in ("model", "framework", "version", "target", "requested")}
        case, subject = Case(**names, results=planned.results), planned.subject
        case.status, case.message = planned.skipped or ("ok", None)
        records = {probe: stored(probe, planned.results[probe]) for probe in PROBES if probe in planned.results}
        model, tolerance = plan.models[subject.model] if subject else None, plan.config.tolerance_of(case.model)
        sides.append(Side(case, planned.label, tolerance, records, subject, model, planned.variant_of))
        status.describe(sides[-1])
    return sides


def describe(side: Side) -> None:
    case, measurements = side.case, side.measurements.values()
    case.measured = max((one.origin.date for one in measurements), default=None)
    for one in measurements:
        ran = one.in_effect
        case.imported_version, case.commit = case.imported_version or ran.version, case.commit or ran.commit
        case.warnings += one.warnings + ran.ignored_options
        if case.device is None and one.status == "ok" and case.status != "unavailable":
            case.device, case.precision, case.tf32, case.cpu_layers = (
                ran.device,
                ran.precision,
                ran.tf32,
                ran.cpu_layers,
            )
    for name in side.records:
        PROBES[name].part("compare").describe(side)
    if case.cpu_layers:
        summary = f"These layers ran on the CPU: {words.first_line(', '.join(case.cpu_layers))}."
        case.observations.append(Observation("cpu_fallback", summary))
    case.warnings = list(dict.fromkeys(case.warnings))
