"""Lists the checks that the gate needs, before anything is measured."""

from collections.abc import Sequence

from inferdiff import words
from inferdiff.config.schema import Config
from inferdiff.plan.records import Plan, PlannedCase
from inferdiff.probes.registry import ASPECTS, PROBE_OF
from inferdiff.records.finding import Case
from inferdiff.records.gate import Check, Gate
from inferdiff.records.names import on_cuda

_Line = list[PlannedCase | Case]  # one model on the versions of one framework, on one target


def gate_of(config: Config) -> Gate:
    """A version that no longer runs is worse in every aspect, so `status` counts with any of them."""
    if config.gate is None:
        gated = [name for name, aspect in ASPECTS.items() if aspect.by_default != "reported"]
        return Gate(gated, [name for name in gated if ASPECTS[name].by_default == "required"])
    gated = list(dict.fromkeys(["status", *config.gate])) if config.gate else []
    return Gate(gated, gated, [] if config.hunt else config.gate)  # a hunt gives each of its models one probe


def _applies(aspect: str, line: _Line, gate: Gate) -> bool:
    if aspect == "status":
        return True
    planned, probe = {name for case in line for name in case.results}, PROBE_OF[aspect]
    if len(line) < 2 or not planned or (ASPECTS[aspect].only_on_cuda and not on_cuda(line[0].target)):
        return False
    return probe.name in planned or (aspect in gate.named and not probe.is_wanted)


def needed(cases: Sequence[PlannedCase | Case], gate: Gate) -> list[Check]:
    """An aspect that the user named and that applies nowhere is asked of every model, and so gets no answer.

    GPU memory is the exception, where another named aspect applies: one gate can then serve machines with no GPU.
    """
    grouped: dict[tuple[str, str, str], _Line] = {}
    for case in cases:
        grouped.setdefault((case.model, case.framework, case.target), []).append(case)
    lines = {key: line for key, line in grouped.items() if any(case.requested or case.results for case in line)}
    asked = {aspect: {key for key in lines if _applies(aspect, lines[key], gate)} for aspect in gate.required}
    any_applies = any(asked[aspect] for aspect in gate.named)
    for aspect in gate.named:
        if not (asked[aspect] or (ASPECTS[aspect].only_on_cuda and any_applies)):
            asked[aspect] = set(lines)
    return [
        Check(
            model=model,
            framework=framework,
            target=target,
            aspect=aspect,
            baseline=line[0].version,
            candidate=line[-1].version,
        )
        for (model, framework, target), line in lines.items()
        for aspect in gate.required
        if (model, framework, target) in asked[aspect]
    ]


def obstacle(check: Check, candidate: PlannedCase | Case) -> str | None:
    """Why no measurement of this run can answer the check, and what to change."""
    if check.aspect == "status" or not candidate.results:
        return None
    probe = PROBE_OF[check.aspect]
    if check.baseline == check.candidate:
        return "there is only one version. Add another"
    if ASPECTS[check.aspect].only_on_cuda and not on_cuda(check.target):
        return "it is measured only on CUDA. Add `cuda` to `targets`"
    if probe.name not in candidate.results:
        fix = f"Give the model `{probe.name}`" if probe.is_wanted else "Add it to `probes`"
        return f"the probe `{probe.name}` does not run. {fix}"
    return None


def warnings(plan: Plan, where: str) -> list[str]:
    cases = {(case.model, case.framework, case.target, case.version): case for case in plan.cases}
    models: dict[tuple[str, str], list[str]] = {}
    for check in plan.checks:
        if why := obstacle(check, cases[check.model, check.framework, check.target, check.candidate]):
            models.setdefault((check.aspect, why), []).append(check.model)
    return [
        f"{where}: `{aspect}` will get no answer for {words.listed(names, 3)}, so the run cannot pass: {why}, or "
        f"remove `{aspect}` from `gate`."
        for (aspect, why), names in models.items()
    ]
