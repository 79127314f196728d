"""Plans the follow-up tasks: referees for outputs that differ, and the search for each regression's cause."""

from inferdiff.config.schema import Timing
from inferdiff.files import digest
from inferdiff.plan.records import Plan, PlannedCase
from inferdiff.records.finding import Case, Finding, Findings
from inferdiff.records.job import PlannedTask
from inferdiff.records.task import PROTOCOLS, Kind, Subject, Task
from inferdiff.store import results

_Key = tuple[str, str, str, str]  # model, framework, target and version
_TITLES = {"referees": "referees for", "nodes": "the guilty node of", "switches": "workarounds for"}
_SECONDS = 10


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
    """Each method also notes, in the findings, where their results will be."""

    def __init__(self, plan: Plan, findings: Findings) -> None:
        self.plan, self.findings = plan, findings
        self.cases = {(case.model, case.framework, case.target, case.version): case for case in plan.cases}
        self.tasks: dict[str, PlannedTask] = {}

    def _regressions(self) -> list[tuple[Finding, PlannedCase, PlannedCase]]:
        found = []
        for finding in self.findings.findings:
            baseline, candidate = (self.cases[key] for key in _sides(finding))
            if finding.verdict == "regressed" and baseline.subject and candidate.subject:
                found.append((finding, baseline, candidate))
        return found

    def _task(self, kind: Kind, case: PlannedCase, subjects: dict[str, Subject | None], aspects: list[str]) -> Task:
        return Task(
            kind=kind,
            protocol=PROTOCOLS[kind],
            subjects={label: subject for label, subject in subjects.items() if subject},
            host=self.plan.tasks[next(iter(case.results.values()))].task.host,
            aspects=aspects,
        )

    def _add(self, task: Task, case: PlannedCase, findings: list[Finding], budget_s: float = 0) -> None:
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
        )
        for finding in findings:
            finding.results[task.kind] = path

    def _other_frameworks(self, case: PlannedCase) -> dict[str, Subject | None]:
        """The same model on the CPU, with the newest version first."""
        return {
            f"{other.framework} {other.version}": other.subject
            for other in reversed(self.plan.cases)
            if (other.model, other.target) == (case.model, "cpu") and other.framework != case.framework
        }

    def add_referees(self) -> None:
        """`reads` has the baseline's outputs, the candidate's, and for a variant its model's on the baseline."""
        for finding, baseline, candidate in self._regressions():
            if finding.aspect != "outputs":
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
            task.reads = reads
            self._add(task, candidate, [finding])

    def _add_switches(self, case: PlannedCase, findings: list[Finding]) -> None:
        entry = self.plan.config.models[case.model]
        task = self._task("switches", case, {case.label: case.subject}, sorted({one.aspect for one in findings}))
        faults = [finding for finding in findings if finding.aspect in ("status", "outputs")]
        if fault := min(faults, key=lambda finding: finding.aspect != "status", default=None):
            task.subjects |= {"baseline": subject} if (subject := self.cases[_sides(fault)[0]].subject) else {}
            task.sample, task.step = fault.worst_sample, fault.step
        elif "latency" not in case.results and (subject := self.cases[_sides(findings[0])[0]].subject):
            task.subjects["baseline"] = subject  # The trials time it, to state a workaround's cost against it.
        task.batches = entry.batches
        task.pause_s = (entry.timing or self.plan.config.timing).pause_s
        task.reads = [case.results["memory"]] if "memory" in case.results else []
        # Rounded, so that a ratio that more rounds have refined does not repeat the search.
        largest_first = sorted(findings, key=lambda finding: -(finding.ratio or 1))
        task.ratios = {finding.aspect: float(f"{finding.ratio or 1:.2g}") for finding in largest_first}
        budget_s = min((entry.timing or self.plan.config.timing).budget_s, Timing().budget_s) / 3
        self._add(task, case, findings, budget_s)

    def add_causes(self) -> None:
        measured = {(case.model, case.framework, case.target, case.version): case for case in self.findings.cases}
        by_candidate: dict[_Key, list[Finding]] = {}
        for finding, baseline, candidate in self._regressions() if self.plan.config.explain else ():
            assert candidate.subject is not None
            if measured[_sides(finding)[1]].imported_version is None and finding.aspect == "status":
                continue  # it died in the import, before any model or switch
            if not _in_import(finding, *(measured[key] for key in _sides(finding))):
                by_candidate.setdefault(_sides(finding)[1], []).append(finding)
            if finding.aspect in ("status", "outputs") and self.plan.models[candidate.subject.model].format == "onnx":
                subjects = {"baseline": baseline.subject, "candidate": candidate.subject}
                task = self._task("nodes", candidate, subjects, [finding.aspect])
                task.sample, task.step = finding.worst_sample, finding.step
                self._add(task, candidate, [finding])
        for key, findings in by_candidate.items():
            self._add_switches(self.cases[key], findings)
