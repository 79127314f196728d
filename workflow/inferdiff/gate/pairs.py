"""Judges one version against another, on each aspect."""

import math
from collections.abc import Iterator
from typing import Any

from inferdiff import words
from inferdiff.files import digest
from inferdiff.gate.cases import Summed
from inferdiff.plan.records import Plan
from inferdiff.probes.latency import figures
from inferdiff.probes.layers import compare as layers
from inferdiff.probes.leak import compare as leaks
from inferdiff.probes.memory import compare as memory
from inferdiff.probes.outputs import compare as outputs
from inferdiff.records.finding import Finding, Suspect
from inferdiff.records.names import Aspect, Status, Verdict, on_cuda
from inferdiff.records.timing import Timing
from inferdiff.stats import intervals, sequential, tensors
from inferdiff.stats.intervals import Estimate
from inferdiff.system.machine import MIB

_MORE = 4  # times the budget, in the command that samples more
_MOST_LAYERS = 200
_PROBES: dict[Aspect, str] = {
    "outputs": "outputs",
    "peak_memory": "memory",
    "gpu_memory": "memory",
    "leak": "leak",
    "max_batch": "batches",
}


def _change(found: Estimate, verdict: Verdict, no_worse: bool, before: str, after: str) -> str:
    undecided = "is no worse" if no_worse else "is inconclusive"
    verb = {"regressed": "rose", "improved": "fell", "same": "is the same"}.get(verdict, undecided)
    return f"{verb}: {before} → {after}, {words.estimate(found.ratio, found.interval)}"


def _late_failure(sound: Summed, other: Summed) -> str | None:
    """A version that passes the first probes can still die in a longer or larger one, where the other does not."""
    ours, theirs = sound.evidence, other.evidence
    endings: list[tuple[str, Status, str | None]] = []
    if (
        ours.leak
        and theirs.leak
        and ours.leak.status == "ok"
        and theirs.leak.status in ("crashed", "failed", "timeout")
    ):
        endings.append(("when repeated", theirs.leak.status, theirs.leak.message))
    if ours.layers and theirs.layers and ours.layers.status == "ok" and theirs.layers.status == "crashed":
        endings.append(("when profiled", theirs.layers.status, theirs.layers.message))
    for before, after in zip(sound.case.batches, other.case.batches, strict=False):
        if before.status == "ok" and after.status in ("crashed", "failed"):
            endings.append((f"at batch {after.size}", after.status, after.message))
    return next((f"{words.STATUSES[status]} {when}: {words.first_line(why)}" for when, status, why in endings), None)


class Pair:
    """Two cases that differ in their version or in its options."""

    def __init__(self, plan: Plan, baseline: Summed, candidate: Summed) -> None:
        self.plan, self.tolerance = plan, plan.config.tolerance_of(candidate.case.model)
        self.sides = (baseline, candidate)
        self.a, self.b = baseline.case, candidate.case

    @property
    def names(self) -> tuple[str, str]:
        return self.a.version, self.b.version

    @property
    def title(self) -> str:
        return f"{self.b.model} on {words.version(self.b.framework, self.a.version)} → {self.b.version}"

    def _finding(self, aspect: Aspect, verdict: Verdict, what: str, **more: Any) -> Finding:
        b = self.b
        if probe := _PROBES.get(aspect, "outputs" if aspect == "status" and verdict != "same" else None):
            found = [side.evidence.measurements for side in self.sides]
            kinds = [(one.get(probe) or next(iter(one.values()))).origin.host.kind for one in found if one]
            if len(set(kinds)) > 1:
                verdict, more = "inconclusive", {}
                what = (
                    f"{words.ASPECTS[aspect]} is inconclusive, as they ran on different hardware: "
                    f"{' and '.join(kinds)}. Choose a partition or a GPU type of one kind"
                )
        target = "" if b.target == "cpu" else f" ({b.target})"
        return Finding(
            id=digest(b.model, b.framework, b.target, aspect, *self.names, length=8),
            model=b.model,
            framework=b.framework,
            target=b.target,
            aspect=aspect,
            baseline=self.names[0],
            candidate=self.names[1],
            verdict=verdict,
            summary=f"{self.title}{target}: {what.rstrip('.')}.",
            **more,
        )

    def _status(self) -> Finding:
        a, b = self.a, self.b
        if missing := next((case for case in (b, a) if case.status == "unavailable"), None):
            why = words.first_line(missing.message)
            return self._finding("status", "inconclusive", f"{missing.version} was not measured, because {why}")
        if a.status == b.status == "ok":
            if broken := _late_failure(*self.sides):
                return self._finding("status", "regressed", f"it now {broken}")
            if mended := _late_failure(*self.sides[::-1]):
                return self._finding("status", "improved", f"it no longer {mended}")
        if (a.status == "ok") == (b.status == "ok"):
            return self._finding("status", "same", "both run" if a.status == "ok" else "neither runs")
        if b.status == "ok":
            return self._finding("status", "improved", f"it now runs, where {self.names[0]} {words.STATUSES[a.status]}")
        return self._finding("status", "regressed", f"it now {words.STATUSES[b.status]}: {words.first_line(b.message)}")

    def compare_outputs(self, a: outputs.Behaviour, b: outputs.Behaviour, allowed: tensors.Allowance) -> outputs.Judged:
        return outputs.finding_of(a, b, allowed)

    def _outputs(self) -> Iterator[Finding]:
        first, second = self.sides
        if first.behaviour and second.behaviour and first.evidence.outputs and second.evidence.outputs:
            allowed = tensors.allowance(self.tolerance, first.evidence.outputs, second.evidence.outputs)
            judged = self.compare_outputs(first.behaviour, second.behaviour, allowed)
            place = {"worst_sample": judged.worst_sample, "step": judged.step}
            yield self._finding("outputs", judged.verdict, judged.what, outputs=judged.differences, **place)

    def _add_layers(self, finding: Finding) -> None:
        if fallen := [name for name in self.b.cpu_layers or [] if name not in (self.a.cpu_layers or [])]:
            finding.layers = [Suspect(name, "newly on the CPU") for name in fallen]
            finding.summary += f" These layers newly fall back to the CPU: {words.first_line(', '.join(fallen))}."
        elif self.sides[0].profile and self.sides[1].profile:
            ranked, finding.operators = layers.compare(self.sides[0].profile, self.sides[1].profile)
            kept = {one.name for one in sorted(ranked, key=lambda one: -abs(one.share or 0))[:_MOST_LAYERS]}
            finding.layers = [one for one in ranked if one.name in kept]
        elif reason := self.b.not_measured.get("layers") or self.a.not_measured.get("layers"):
            finding.notes.append(f"Layers were not timed: {words.first_line(reason)}")

    def _time(self, timing: Timing, aspect: sequential.TimeAspect) -> Finding | None:
        labels = [side.evidence.planned.label for side in self.sides]
        judged = sequential.judge(timing.rounds, labels[0], labels[1], aspect, self.tolerance, self.plan.risk)
        if judged is None:
            what = f"p99 latency is inconclusive: fewer than {sequential.TAIL_BLOCK} inferences of each were timed"
            return self._finding(aspect, "inconclusive", what) if aspect == "latency_p99" else None
        found = judged.estimate
        before, after = (words.duration(getattr(case, figures.FIELDS[aspect])) for case in (self.a, self.b))
        change = _change(found, judged.verdict, judged.no_worse, before, after)
        if judged.verdict == "same" and abs(found.ratio - 1) > (limits := sequential.limits(aspect, self.tolerance))[0]:
            change += f"; a change under {words.duration(limits[1])} is no finding"
        return self._finding(
            aspect,
            judged.verdict,
            f"{words.ASPECTS[aspect]} {change}",
            no_worse=judged.no_worse,
            ratio=found.ratio,
            interval=found.interval,
            confidence=1 - self.plan.risk,
            tolerance=judged.allowed[1] - 1,
        )

    def _sample_more(self, timing: Timing, aspect: Aspect) -> str:
        """Only a gated aspect is sampled until it is decided."""
        more: dict[str, object] = {"timing": {"budget_s": math.ceil(_MORE * timing.budget_s)}}
        if timing.pause_s:
            more["timing"] = {"budget_s": math.ceil(_MORE * timing.budget_s), "pause_s": timing.pause_s}
        gate = self.plan.config.gated
        if aspect not in (*gate.required, "latency"):
            more["gate"] = [*gate.required, aspect]
        return words.run_command(self.plan.sources, **more)

    def _times(self) -> Iterator[Finding]:
        timing = self.sides[1].evidence.timing
        for aspect in sequential.TIME_ASPECTS:
            if not (timing and self.sides[0].evidence.timing and (finding := self._time(timing, aspect))):
                continue
            if finding.verdict == "inconclusive" and not finding.no_worse:
                finding.command = self._sample_more(timing, aspect)
            if self.a.precision != self.b.precision:
                finding.notes.append(f"The precision differs: {self.a.precision} against {self.b.precision}.")
            if self.a.device != self.b.device:
                finding.notes.append(f"The device differs: {self.a.device} against {self.b.device}.")
            if aspect == "latency":
                self._add_layers(finding)
            yield finding

    def _memory(self) -> Iterator[Finding]:
        first, second = (side.evidence.memory for side in self.sides)
        aspects: list[Aspect] = ["peak_memory", "gpu_memory"] if on_cuda(self.b.target) else ["peak_memory"]
        for aspect in aspects if first and second else ():
            assert first and second
            gpu = aspect == "gpu_memory"
            found = memory.estimate(memory.peaks(first.runs, gpu), memory.peaks(second.runs, gpu))
            if found is None:
                yield self._finding(
                    aspect, "inconclusive", "GPU memory was not measured, because NVML does not show it"
                )
                continue
            change_bytes = found.baseline * (found.ratio - 1)
            libraries = 0 if gpu else memory.libraries_part(first.runs, second.runs, change_bytes)
            floor = max(self.tolerance.memory * found.baseline, self.tolerance.memory_floor_mb * MIB) + libraries
            verdict = intervals.verdict(found, self.tolerance.memory, floor)
            phase = memory.growing_phase(self.a.phases, self.b.phases, gpu) if verdict == "regressed" else None
            no_worse = intervals.is_no_worse(found, self.tolerance.memory, floor)
            before, after = (words.size(getattr(case, f"{aspect}_bytes")) for case in (self.a, self.b))
            change = _change(found, verdict, no_worse, before, after)
            if verdict == "same" and abs(found.ratio - 1) > self.tolerance.memory:
                change += f"; under {words.size(floor)} is no finding"
                change += f", as {words.size(libraries)} of the change is libraries" if libraries > MIB else ""
            yield self._finding(
                aspect,
                verdict,
                f"{words.ASPECTS[aspect]} {change}{f'; the growth is in {words.PHASES[phase]}' if phase else ''}",
                ratio=found.ratio,
                interval=found.interval,
                confidence=memory.CONFIDENCE,
                phase=phase,
                no_worse=no_worse,
                tolerance=intervals.allowed(found, self.tolerance.memory, floor)[1] - 1,
            )

    def _leak(self) -> Iterator[Finding]:
        if self.a.leak and self.b.leak:
            verdict, what, ratio = leaks.judge(self.a.leak, self.b.leak)
            more = words.run_command(
                self.plan.sources, leak={"budget_s": math.ceil(_MORE * self.plan.config.leak.budget_s)}
            )
            command = more if verdict == "inconclusive" else None
            yield self._finding("leak", verdict, what, ratio=ratio, command=command)
        elif first := self.sides[0].evidence.leak:
            second = self.sides[1].evidence.leak
            if first.status == "ok" and second and second.status == "out_of_memory":
                yield self._finding("leak", "regressed", "when repeated, it now runs out of memory")
            else:
                why = words.first_line(self.b.not_measured.get("leak") or self.a.not_measured.get("leak"))
                yield self._finding("leak", "inconclusive", f"leaks were not measured, because {why}")

    def _max_batch(self) -> Iterator[Finding]:
        before, after = self.a.max_batch, self.b.max_batch
        if before is not None and after is not None and (before or after):
            verdict: Verdict = "same" if before == after else "regressed" if after < before else "improved"
            what = f"is {after} in both" if before == after else f"went from {before} to {after}"
            yield self._finding(
                "max_batch",
                verdict,
                f"the largest batch that runs {what}",
                ratio=after / before if before else None,
            )

    def findings(self) -> list[Finding]:
        """An aspect has a finding only where both versions ran."""
        if not self.b.requested and self.a.status == self.b.status == "unavailable":
            return []
        found = [self._status()]
        if self.a.status == self.b.status == "ok":
            found += [*self._outputs(), *self._times(), *self._memory(), *self._leak()]
        return [*found, *self._max_batch()]
