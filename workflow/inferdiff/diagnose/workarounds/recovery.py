"""Decides which tried switches recover a regression, and what they cost against the user's baseline."""

import math
from statistics import median

from inferdiff import words
from inferdiff.diagnose.workarounds.record import BASELINE, UNCHANGED, Trial, Trials
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.batches.compare import max_batch
from inferdiff.probes.batches.record import Batches
from inferdiff.probes.leak import compare as leaks
from inferdiff.probes.memory import compare as memory
from inferdiff.probes.memory.record import Memory
from inferdiff.probes.outputs import compare as outputs
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.pair import Side
from inferdiff.probes.registry import TITLES
from inferdiff.records.explanation import Workaround
from inferdiff.records.finding import Finding
from inferdiff.records.timing import Timing
from inferdiff.stats import sequential, tensors
from inferdiff.stats.intervals import Estimate
from inferdiff.store.tensors import read_outputs

_LEAST_RECOVERED = 0.3
_MUCH_MORE = 0.2  # A harsher value of a switch has to recover this much more than a milder one.
_RISK = 0.01
_WORTH_TELLING = 1.05


def _of_memory(trial: Trial, reference: Side) -> dict[str, Estimate]:
    found, record = {}, reference.record(Memory)
    for aspect, gpu in (("peak_memory", False), ("gpu_memory", True)):
        own, peaks = (
            memory.peaks(record.runs if record else [], gpu),
            memory.peaks(trial.memory, gpu),
        )
        if own and len(peaks) == 1:  # A single run is given the spread of the reference's runs.
            peaks = [round(peaks[0] * peak / median(own)) for peak in (min(own), max(own))]
        if estimate := memory.estimate(own, peaks):
            found[aspect] = estimate
    return found


def _of_time(timing: Timing | None, reference: str, label: str, finding: Finding) -> dict[str, Estimate]:
    """The tail and CPU time need more samples than a trial takes, unless they are what regressed."""
    wanted = ("latency", *sequential.STARTUP, finding.aspect)
    aspects = [aspect for aspect in sequential.TIME_ASPECTS if aspect in wanted]
    found = {a: sequential.estimate(timing.rounds if timing else [], reference, label, a, _RISK) for a in aspects}
    return {aspect: estimate for aspect, estimate in found.items() if estimate}


def _chained(first: Estimate, second: Estimate) -> Estimate:
    """The product of two ratios from separate timings, whose errors are therefore independent."""
    ratio, interval = first.ratio * second.ratio, None
    if first.interval and second.interval:
        half = math.hypot(*(math.log(high / low) / 2 for low, high in (first.interval, second.interval)))
        interval = (ratio / math.exp(half), ratio * math.exp(half))
    return Estimate(ratio, interval, first.baseline, second.count)


def _against_baseline(
    finding: Finding, trial: Trial, tried: Trials, sides: tuple[Side, Side], own: dict[str, Estimate]
) -> dict[str, Estimate]:
    """Times are compared only within one timing, so a switch's ratio is multiplied by its version's if need be."""
    baseline, candidate = sides
    timed = tried.timing.versions.get(BASELINE) if tried.timing else None
    if timed and timed.origin.settings == baseline.subject:
        times = _of_time(tried.timing, BASELINE, trial.label, finding)
    else:
        steps = _of_time(baseline.record(Timing), baseline.label, candidate.label, finding)
        times = {aspect: _chained(step, own[aspect]) for aspect, step in steps.items() if aspect in own}
    return _of_memory(trial, baseline) | times


def _outputs_agree(trial: Trial, baseline: Side) -> bool | None:
    record, tolerance = baseline.record(Outputs, whole=False), baseline.tolerance
    if not (record and record.runs):
        return None
    if trial.workload:
        return outputs.agrees(record, trial.workload, tolerance)
    expected, allowed = read_outputs(record.runs[0]), tensors.allowance(tolerance, record.in_effect)
    agreeing = [tensors.agree(tensors.compare(expected, read_outputs(run), allowed)) for run in trial.outputs]
    return all(agreeing) if agreeing else None


def _recovered(
    finding: Finding, trial: Trial, found: Estimate | None, agree: bool | None, sides: tuple[Side, Side]
) -> float:
    if finding.aspect in ("status", "outputs"):
        return float(trial.cures and (finding.aspect == "status" or bool(agree)))
    if finding.aspect == "leak":
        return float(bool(trial.leak and leaks.result(trial.leak).verdict in ("none", "retained")))
    if finding.aspect == "max_batch":
        before, after = (max_batch(getattr(side.record(Batches), "batches", [])) for side in sides)
        return (max_batch(trial.batches) - after) / (before - after)
    if not (found and found.interval and found.interval[1] < 1 and finding.ratio):
        return 0
    return (1 - found.ratio) / (1 - 1 / finding.ratio)


def _action(finding: Finding, trial: Trial) -> str:
    if trial.switch == FRAMEWORKS[finding.framework].pass_switch:
        names = str(trial.value).split(",")
        return f"Turning off the optimiser pass{'es' * (len(names) > 1)} {words.listed(names)}"
    if isinstance(trial.value, bool):
        return f"Turning {trial.switch} {'on' if trial.value else 'off'}"
    return f"Setting {trial.switch} to {trial.value}"


def _effect(finding: Finding, recovered: float, found: Estimate | None) -> str:
    if found is None or finding.aspect in ("status", "outputs", "leak", "max_batch"):
        effects = {"status": "makes it run", "outputs": "restores the outputs", "leak": "stops the leak"}
        return effects.get(finding.aspect, "lets a larger batch run")
    part = "all" if recovered >= 0.95 else f"most ({recovered:.0%})" if recovered > 0.5 else f"{recovered:.0%}"
    # A time of the trials' own job would contradict the report's, so only memory is given as an amount.
    amount = f": {TITLES[finding.aspect]} {words.size(found.baseline * found.ratio)}"
    return f"recovers {part} of it{amount if 'memory' in finding.aspect else ''}"


def _costs(reference: str, finding: Finding, estimates: dict[str, Estimate]) -> str:
    """Latency always, and whatever else is surely worse."""
    costs = []
    for aspect, found in estimates.items():
        is_worse = found.interval is not None and found.interval[0] > 1 and found.ratio > _WORTH_TELLING
        if aspect == "latency" or (is_worse and aspect != finding.aspect):
            costs.append(f"{TITLES[aspect]} is {words.estimate(found.ratio, found.interval)}")
    return f" Against {reference}, {words.listed(costs)}." if costs else ""


def find(finding: Finding, tried: Trials, baseline: Side, candidate: Side) -> list[Workaround]:
    """For each switch its mildest value that recovers nearly as much as any. The best switch comes first."""
    known, sides = FRAMEWORKS[finding.framework], (baseline, candidate)
    best: dict[str, tuple[bool, Workaround]] = {}
    for trial in tried.trials:
        if trial.status != "ok" or not trial.promising:
            continue
        own = _of_memory(trial, candidate) | _of_time(tried.timing, UNCHANGED, trial.label, finding)
        agree = _outputs_agree(trial, baseline)
        recovered = min(_recovered(finding, trial, own.get(finding.aspect), agree, sides), 1)
        least = best[trial.switch][1].recovered + _MUCH_MORE if trial.switch in best else _LEAST_RECOVERED
        if recovered < least:
            continue
        against = _against_baseline(finding, trial, tried, sides, own)
        otherwise = {aspect: estimate for aspect, estimate in own.items() if aspect not in against}
        summary = f"{_action(finding, trial)} {_effect(finding, recovered, own.get(finding.aspect))}."
        summary += _costs(finding.baseline, finding, against)
        summary += _costs(f"{finding.candidate} without it", finding, otherwise)
        summary += f" Its outputs differ from those of {finding.baseline}." if agree is False else ""
        rounds = tried.timing.rounds if tried.timing else []
        timed = [round_[trial.label] for round_ in rounds if trial.label in round_ and round_[trial.label].turns_s]
        workaround = Workaround(
            trial.switch,
            trial.value,
            known.switch_line(trial.switch, trial.value),
            round(recovered, 3),
            summary,
            {aspect: estimate.ratio for aspect, estimate in own.items()},
            int(median(memory.peaks(trial.memory))) if trial.memory else None,
            median(sequential.seconds(process, "latency") for process in timed) if timed else None,
            {aspect: estimate.ratio for aspect, estimate in against.items()},
        )
        best[trial.switch] = (agree is False, workaround)

    def rank(entry: tuple[bool, Workaround]) -> tuple[bool, float]:
        """A single pass changes less than a whole switch, so it goes first unless it recovers much less."""
        differs, workaround = entry
        return differs, -workaround.recovered - _MUCH_MORE * (workaround.switch == known.pass_switch)

    return [workaround for _, workaround in sorted(best.values(), key=rank)]
