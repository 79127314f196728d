"""Decides which tried switches recover a regression, and at what cost."""

from statistics import median

from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.judge import cases, leaks, memory, words
from inferdiff.judge.evidence import Evidence
from inferdiff.records.explanation import UNCHANGED, Trial, Trials, Workaround
from inferdiff.records.finding import Finding
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import sequential, tensors
from inferdiff.stats.intervals import Estimate
from inferdiff.store.tensors import read_outputs

_LEAST_RECOVERED = 0.3
_RISK = 0.01


def _estimates(trial: Trial, tried: Trials, candidate: Evidence) -> dict[str, Estimate]:
    """With the switch over without it."""
    own = candidate.memory.runs if candidate.memory else []
    found = {
        aspect: memory.estimate(memory.peaks(own, gpu), memory.peaks(trial.memory, gpu))
        for aspect, gpu in (("peak_memory", False), ("gpu_memory", True))
    }
    for aspect in ("latency", *sequential.STARTUP) if tried.timing else ():
        assert tried.timing
        found[aspect] = sequential.estimate(tried.timing.rounds, UNCHANGED, trial.label, aspect, _RISK)
    return {aspect: estimate for aspect, estimate in found.items() if estimate}


def _outputs_agree(trial: Trial, baseline: Evidence, tolerance: Tolerance) -> bool | None:
    if not (baseline.outputs and baseline.outputs.runs and trial.outputs):
        return None
    expected, allowed = read_outputs(baseline.outputs.runs[0]), tensors.allowance(tolerance, baseline.outputs)
    return all(tensors.agree(tensors.compare(expected, read_outputs(run), allowed)) for run in trial.outputs)


def _recovered(
    finding: Finding,
    trial: Trial,
    found: Estimate | None,
    agree: bool | None,
    sides: tuple[Evidence, Evidence],
) -> float:
    if finding.aspect in ("status", "outputs"):
        return float(finding.aspect == "status" or bool(agree))
    if finding.aspect == "leak":
        return float(bool(trial.leak and leaks.result(trial.leak).verdict in ("none", "retained")))
    if finding.aspect == "max_batch":
        before, after = (cases.max_batch(side.batches.batches if side.batches else []) for side in sides)
        return (cases.max_batch(trial.batches) - after) / (before - after)
    if not (found and found.interval and found.interval[1] < 1 and finding.ratio):
        return 0
    return (1 - found.ratio) / (1 - 1 / finding.ratio)


def _effect(finding: Finding, recovered: float, found: Estimate | None) -> str:
    if found is None or finding.aspect in ("status", "outputs", "leak", "max_batch"):
        effects = {"status": "makes it run", "outputs": "restores the outputs", "leak": "stops the leak"}
        return effects.get(finding.aspect, "lets a larger batch run")
    figure = (words.size if "memory" in finding.aspect else words.duration)(found.baseline * found.ratio)
    part = "all" if recovered >= 0.95 else f"most ({recovered:.0%})" if recovered > 0.5 else f"{recovered:.0%}"
    return f"recovers {part} of it: {words.ASPECTS[finding.aspect]} {figure}"


def _costs(finding: Finding, estimates: dict[str, Estimate], agree: bool | None) -> str:
    costs = []
    for aspect, found in estimates.items():
        surely_worse = found.interval is not None and found.interval[0] > 1 and found.ratio > 1.05
        if aspect != finding.aspect and (surely_worse or aspect == "latency"):
            ratio = words.times(found.ratio)
            size = f"{ratio} [{words.span(found.interval)}]" if found.interval else f"about {ratio}"
            costs.append(f"{words.ASPECTS[aspect]} {size}")
    costs += ["outputs that differ from the baseline's"] if agree is False else []
    return f", at {', '.join(costs)}" if costs else ""


def find(
    finding: Finding, tried: Trials, baseline: Evidence, candidate: Evidence, tolerance: Tolerance
) -> list[Workaround]:
    """For each switch its mildest value that recovers nearly as much as any; the best switch first."""
    best: dict[str, tuple[bool, Workaround]] = {}
    for trial in tried.trials:
        if trial.status != "ok" or not trial.promising:
            continue
        estimates, agree = _estimates(trial, tried, candidate), _outputs_agree(trial, baseline, tolerance)
        recovered = min(_recovered(finding, trial, estimates.get(finding.aspect), agree, (baseline, candidate)), 1)
        if recovered < _LEAST_RECOVERED or (trial.switch in best and recovered < best[trial.switch][1].recovered + 0.2):
            continue
        value = {True: "on", False: "off"}[trial.value] if isinstance(trial.value, bool) else trial.value
        action = (
            f"Turning {trial.switch} {value}" if isinstance(trial.value, bool) else f"Setting {trial.switch} to {value}"
        )
        rounds = tried.timing.rounds if tried.timing else []
        timed = [one[trial.label] for one in rounds if trial.label in one and one[trial.label].turns_s]
        effect = _effect(finding, recovered, estimates.get(finding.aspect))
        best[trial.switch] = (
            agree is False,
            Workaround(
                trial.switch,
                trial.value,
                FRAMEWORKS[finding.framework].switches[trial.switch].code[trial.value],
                round(recovered, 3),
                f"{action} {effect}{_costs(finding, estimates, agree)}.",
                {aspect: estimate.ratio for aspect, estimate in estimates.items()},
                int(median(memory.peaks(trial.memory))) if trial.memory else None,
                median(sequential.seconds(process, "latency") for process in timed) if timed else None,
            ),
        )
    return [one for _, one in sorted(best.values(), key=lambda pair: (pair[0], -pair[1].recovered))]
