"""Plans the follow-up tasks: a cross-check of outputs that differ, and the search for each regression's cause."""

from inferdiff.config.schema import Timing
from inferdiff.files import digest
from inferdiff.gate import series
from inferdiff.plan.records import Plan, PlannedCase
from inferdiff.probes.outputs.compare import behaviour_of
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.pair import Side
from inferdiff.probes.registry import ASPECTS
from inferdiff.records.finding import Case, Finding
from inferdiff.records.job import PlannedTask
from inferdiff.records.task import Subject, Task
from inferdiff.store import results
from inferdiff.workloads import shapes

_Key = tuple[str, str, str, str]  # model, framework, target and version
_TITLES = {
    "referees": "cross-check of",
    "nodes": "the first node that differs in",
    "switches": "workarounds for",
    "loaded": "the models of",
}
_PROTOCOL = 4  # Raise it when a change of the code would change what one of these tasks finds.
_SECONDS = 10
_LOADED_BUDGETS = 5  # a guess, for the scheduler, at the timings of all models and of their workarounds


def _sides(finding: Finding) -> tuple[_Key, _Key]:
    line = (finding.model, finding.framework, finding.target)
    return (*line, finding.baseline), (*line, finding.candidate)


def _in_import(finding: Finding, baseline: Case, candidate: Case) -> bool:
    """Whether the growth is memory that the libraries take before any switch is read."""
    if (finding.aspect, finding.phase) != ("peak_memory", "import"):
        return False
    gap = (candidate.peak_memory_bytes or 0) - (baseline.peak_memory_bytes or 0)
    return candidate.phases["import"].peak_bytes - baseline.phases["import"].peak_bytes > 0.7 * gap


class Planner:
    def __init__(self, plan: Plan, sides: list[Side]) -> None:
        self.plan = plan
        self.sides = {(*series.key(side.case), side.case.version): side for side in sides}
        self.cases = {(case.model, case.framework, case.target, case.version): case for case in plan.cases}
        self.tasks: dict[str, PlannedTask] = {}

    def _regressions(
        self, findings: list[Finding], or_differing: bool = False
    ) -> list[tuple[Finding, PlannedCase, PlannedCase]]:
        found = []
        for finding in findings:
            baseline, candidate = (self.cases[key] for key in _sides(finding))
            differs = or_differing and any(output.differs for output in finding.outputs)
            if (finding.verdict == "regressed" or differs) and baseline.subject and candidate.subject:
                found.append((finding, baseline, candidate))
        return found

    def _task(self, kind: str, case: PlannedCase, subjects: dict[str, Subject | None], aspects: list[str]) -> Task:
        return Task(
            kind=kind,
            protocol=_PROTOCOL,
            subjects={label: subject for label, subject in subjects.items() if subject},
            host=self.plan.tasks[next(iter(case.results.values()))].task.host,
            aspects=aspects,
        )

    def _add(self, task: Task, case: PlannedCase, findings: list[Finding], budget_s: float = 0) -> str:
        tolerance = self.plan.config.tolerance_of(case.model)
        if {"status", "outputs", "rounding"} & set(task.aspects):
            task.tolerance = digest(tolerance.outputs, tolerance.low_precision_outputs, tolerance.by_output)
        path = results.path(task, case.model, f"{case.framework}-{case.version}")
        self.tasks[path] = PlannedTask(
            task=task,
            result=path,
            title=f"{_TITLES[task.kind]} {case.model} on {case.framework} {case.version}, {case.target}",
            model=case.model,
            version=f"{case.framework}-{case.version}",
            tolerance=tolerance,
            memory_mb=3 * min(self.plan.tasks[result].memory_mb for result in case.results.values()),
            seconds=_SECONDS,
            budget_s=budget_s,
            timed=task.kind in ("switches", "loaded"),
            baseline_results=list(self.cases[_sides(findings[0])[0]].results.values()),
        )
        for finding in findings:
            finding.results[task.kind] = path
        return path

    def _other_frameworks(self, case: PlannedCase) -> dict[str, Subject | None]:
        """The same model on the CPU, with the newest version first."""
        return {
            f"{other.framework} {other.version}": other.subject
            for other in reversed(self.plan.cases)
            if (other.model, other.target) == (case.model, "cpu") and other.framework != case.framework
        }

    def add_cross_checks(self, findings: list[Finding]) -> dict[tuple[str, ...], str]:
        """For outputs that differ, and for a failure at a shape that we chose. Returns each pair's result.

        `reads` has the baseline's outputs, the candidate's, and for a variant its model's on the baseline.
        """
        paths: dict[tuple[str, ...], str] = {}
        for finding, baseline, candidate in self._regressions(findings, or_differing=True):
            sides = [self.sides[key] for key in _sides(finding)]
            our_shapes = shapes.ours(sides[0].model) if sides[0].model else []
            at_our_shape = finding.aspect == "status" and finding.worst_sample in our_shapes
            if not ((finding.aspect == "outputs" or at_our_shape) and all(side.once(behaviour_of) for side in sides)):
                continue
            subjects = {"baseline": baseline.subject, "candidate": candidate.subject}
            reads = [baseline.results["outputs"], candidate.results["outputs"]]
            aspects = ["rounding"]
            if self.plan.config.explain:
                aspects.append("opinions")
                subjects |= self._other_frameworks(candidate)
                model = self.cases.get((baseline.variant_of or "", *_sides(finding)[0][1:]))
                reads += [model.results["outputs"]] if model and "outputs" in model.results else []
            task = self._task("referees", candidate, subjects, aspects)
            # Outputs are named by their content, so other outputs under the same key get a cross-check of their own.
            outputs = filter(None, (side.record(Outputs, whole=False) for side in sides))
            seen = [[one.seen for one in side.measurements.values() if one.seen] for side in sides]
            task.reads, task.settings = (
                reads,
                {"seen": seen, "outputs": digest([(one.runs, one.passes) for one in outputs])},
            )
            paths[series.pair(finding)] = self._add(task, candidate, [finding])
        return paths

    def _add_switches(self, case: PlannedCase, findings: list[Finding]) -> None:
        entry = self.plan.config.models[case.model]
        task = self._task("switches", case, {case.label: case.subject}, sorted({one.aspect for one in findings}))
        faults = [finding for finding in findings if finding.aspect in ("status", "outputs")]
        if fault := min(faults, key=lambda finding: finding.aspect != "status", default=None):
            task.subjects |= {"baseline": subject} if (subject := self.cases[_sides(fault)[0]].subject) else {}
            task.sample, task.step = fault.worst_sample, fault.step
        elif "latency" not in case.results and (subject := self.cases[_sides(findings[0])[0]].subject):
            task.subjects["baseline"] = subject  # The trials time it, to state a workaround's cost against it.
        timing = self.plan.config.timing_of(case.model)
        task.settings = {"sizes": entry.batches, "pause_s": timing.pause_s}
        task.reads = [case.results["memory"]] if "memory" in case.results else []
        # Rounded, so that a ratio that more rounds have refined does not repeat the search.
        largest_first = sorted(findings, key=lambda finding: -(finding.ratio or 1))
        task.ratios = {finding.aspect: float(f"{finding.ratio or 1:.2g}") for finding in largest_first}
        budget_s = min(timing.budget_s, Timing().budget_s) / 3
        self._add(task, case, findings, budget_s)

    def _add_loaded(self, baseline: PlannedCase, candidate: PlannedCase, findings: list[Finding]) -> None:
        """A program's models run alone, and their regressions are explained in the same task."""
        subjects = {"baseline": baseline.subject, "candidate": candidate.subject}
        task = self._task("loaded", candidate, subjects, sorted({finding.aspect for finding in findings}))
        config, timing = self.plan.config, self.plan.config.timing_of(candidate.model)
        callers = config.concurrency_of(candidate.model) if "throughput" in task.aspects else None
        task.settings = {
            "versions": [baseline.version, candidate.version],
            "pause_s": timing.pause_s,
            "callers": callers,
        }
        task.sample = next(filter(None, (finding.worst_sample for finding in findings)), None)
        planned = self.tasks[self._add(task, candidate, findings, timing.budget_s)]
        planned.callers, planned.seconds = callers or 1, _LOADED_BUDGETS * timing.budget_s

    def add_causes(self, findings: list[Finding]) -> None:
        """Also notes, in the findings, where the results will be."""
        measured = {key: side.case for key, side in self.sides.items()}
        by_candidate: dict[_Key, list[Finding]] = {}
        of_programs: dict[tuple[_Key, _Key], list[Finding]] = {}
        for finding, baseline, candidate in self._regressions(findings) if self.plan.config.explain else ():
            assert candidate.subject is not None
            if self.plan.models[candidate.subject.model].is_program:
                of_programs.setdefault(_sides(finding), []).append(finding)
                continue
            if baseline.subject and baseline.subject.model != candidate.subject.model:
                continue  # A pull request changed the model, and the searches take one model to both versions.
            if measured[_sides(finding)[1]].imported_version is None and finding.aspect == "status":
                continue  # it died in the import, before any model or switch
            if ASPECTS[finding.aspect].concern and not _in_import(finding, *(measured[key] for key in _sides(finding))):
                by_candidate.setdefault(_sides(finding)[1], []).append(finding)
            if finding.aspect in ("status", "outputs") and self.plan.models[candidate.subject.model].format == "onnx":
                subjects = {"baseline": baseline.subject, "candidate": candidate.subject}
                task = self._task("nodes", candidate, subjects, [finding.aspect])
                task.sample, task.step = finding.worst_sample, finding.step
                self._add(task, candidate, [finding])
        for key, own in by_candidate.items():
            self._add_switches(self.cases[key], own)
        for (before, after), own in of_programs.items():
            self._add_loaded(self.cases[before], self.cases[after], own)
