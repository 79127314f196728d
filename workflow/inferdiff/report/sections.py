"""What the page shows of each series: its row of the grid, and its section of evidence."""

from msgspec import Struct

from inferdiff import words
from inferdiff.files import digest
from inferdiff.gate import series
from inferdiff.gate.series import Series
from inferdiff.probes.pair import Side
from inferdiff.probes.pictures import Picture
from inferdiff.probes.registry import ASPECTS, PROBES, TITLES
from inferdiff.records.finding import Case, Finding
from inferdiff.records.gate import Gate
from inferdiff.records.outputs import OutputDifference
from inferdiff.report import columns, pictures
from inferdiff.report.causes import Cause, badness, sized_aspect

MARKS = {
    "regressed": ("▲", "regressed"),
    "accepted": ("△", "accepted"),
    "improved": ("▼", "improved"),
    "same": ("=", "same"),
    "no_worse": ("≤", "no worse"),
    "inconclusive": ("?", "inconclusive"),
    "missing": ("∅", "not measured"),
    "broken": ("✕", "does not run"),
    "expected": ("–", "expected to fail"),
    "baseline": ("●", "baseline"),
}
_NEEDS_A_REASON = 0.05  # a ratio further from 1 than this looks like a change
_MOST_LAYER_TABLES = 4
_MOST_OUTPUTS = 12


class Cell(Struct):
    case: Case
    state: str
    text: str = ""
    finding: Finding | None = None  # the worst, which it leads to


class Group(Struct):
    """The evidence of one probe, with the findings that rest on it."""

    probe: str
    heading: str
    aspects: list[str]
    remarks: list[Finding]
    pictures: list[Picture]


class Section(Struct):
    line: Series
    id: str
    cells: list[Cell]
    figures: dict[str, list[str]]
    groups: list[Group]
    remarks: list[Finding]  # those with more to say than a cell holds
    bisected: dict[str, str]  # by finding, what `bisect` found
    outputs: list[tuple[Finding, OutputDifference]]
    commands: dict[str, list[str]]  # each that samples more, and the aspects that it can decide
    layer_tables: list[tuple[Finding, list[Picture]]]

    @property
    def badness(self) -> tuple[int, int, float]:
        """The lowest is the worst. Its cells are against the baseline, and miss a regression between later versions."""
        regressed = [(bool(one.accepted), *badness(one)) for one in self.remarks if one.verdict == "regressed"]
        return min(regressed, default=(2 + all(cell.state != "inconclusive" for cell in self.cells), 0, 0))

    @property
    def regressed(self) -> bool:
        return any(finding.verdict == "regressed" for finding in self.remarks)

    @property
    def cases(self) -> list[Case]:
        return list(self.line.cases.values())


def anchor(record: Case | Finding, version: str | None = None) -> str:
    return "c" + digest(*series.key(record), version, length=10)


def has_reproducer(finding: Finding) -> bool:
    """A program has that of its model, if one is to blame."""
    return bool(ASPECTS[finding.aspect].concern and (finding.blamed_model or "loaded" not in finding.results))


def state(finding: Finding) -> str:
    if finding.verdict == "inconclusive" and finding.no_worse:
        return "no_worse"
    return "accepted" if finding.accepted else finding.verdict


def why_harmless(finding: Finding, line: Series) -> str:
    """Explains a ratio that looks like a change beside a verdict that says it is none."""
    harmless = finding.verdict == "same" or (state(finding) == "no_worse" and (finding.ratio or 1) > 1)
    figure = getattr(line.cases[finding.baseline], ASPECTS[finding.aspect].figure or "", None)
    if not (harmless and figure and finding.tolerance and abs((finding.ratio or 1) - 1) > _NEEDS_A_REASON):
        return ""
    amount = (words.size if ASPECTS[finding.aspect].concern == "memory" else words.duration)(figure * finding.tolerance)
    return f"within the tolerance of {amount}"


def _cell(case: Case, line: Series, gate: Gate) -> Cell:
    against = line.pairs.get((line.baseline, case.version), {})
    found: dict[str, list[Finding]] = {}
    for finding in sorted(against.values(), key=lambda finding: list(TITLES).index(finding.aspect)):
        if state(finding) != "inconclusive" or finding.aspect in gate.required:
            found.setdefault(state(finding), []).append(finding)
    if case.status == "unavailable":
        return Cell(case, "missing")
    if case.status != "ok":
        worst = next((name for name in ("regressed", "accepted") if name in found), "broken")
        if any(observation.expected for observation in case.observations):
            return Cell(case, "expected")
        return Cell(case, worst, words.STATUSES[case.status], next(iter(found.get(worst, [])), None))
    if case.version == line.baseline:
        return Cell(case, "baseline")
    for name in ("regressed", "inconclusive", "accepted", "improved"):
        if name in found:
            texts = [
                TITLES[finding.aspect]
                if name == "inconclusive"
                else sized_aspect(finding)
                + " (does not fail the run)" * (name == "regressed" and finding.aspect not in gate.aspects)
                for finding in found[name]
            ]
            return Cell(case, name, ", ".join(texts), min(found[name], key=badness))
    unknown = [TITLES[finding.aspect] for finding in against.values() if not finding.no_worse]
    if not line.runs(line.baseline):
        return Cell(case, "inconclusive", "the baseline was not measured")
    if unknown:
        return Cell(case, "no_worse", f"inconclusive: {words.listed(unknown, 2)}")
    return Cell(case, "same" if all(finding.verdict == "same" for finding in against.values()) else "no_worse")


def _layer_findings(line: Series, causes: list[Finding]) -> list[Finding]:
    """The pair of a listed regression comes first, then other slowdowns, then the whole range."""
    own = [(finding.baseline, finding.candidate) for finding in causes]
    own += [
        (finding.baseline, finding.candidate)
        for finding in line.findings
        if finding.operators and finding.verdict == "regressed"
    ]
    pairs = dict.fromkeys([*own, (line.baseline, list(line.cases)[-1])])
    timed = (line.pairs.get(pair, {}).get("latency") for pair in pairs)
    return [finding for finding in timed if finding and finding.operators][:_MOST_LAYER_TABLES]


def _outputs(line: Series) -> list[tuple[Finding, OutputDifference]]:
    """Those that differ, in any pair. Where all agree, only the last version's against the baseline."""
    overall = (line.baseline, list(line.cases)[-1])
    return [
        (finding, output)
        for pair, aspects in line.pairs.items()
        if (finding := aspects.get("outputs")) and (finding.verdict != "same" or pair == overall)
        for output in ([output for output in finding.outputs if output.differs] or finding.outputs)[:_MOST_OUTPUTS]
    ]


def _groups(line: Series, remarks: list[Finding], evidence: list[Side]) -> list[Group]:
    """Those with a regression come first."""
    drawn, compared = pictures.of_series(line, evidence), {finding.aspect for finding in line.findings}
    kinds = [("status", "Whether it runs", ["status"])] + [
        (name, probe.heading or words.capital(name), [aspect.name for aspect in probe.aspects])
        for name, probe in reversed(PROBES.items())
        if probe.aspects
    ]
    groups = [
        Group(
            name,
            heading,
            [aspect for aspect in aspects if aspect in compared],
            [finding for finding in remarks if finding.aspect in aspects],
            drawn.get(name, []),
        )
        for name, heading, aspects in kinds
        if compared.intersection(aspects) or drawn.get(name)
    ]
    return sorted(groups, key=lambda group: all(one.verdict != "regressed" for one in group.remarks))


def section(line: Series, gate: Gate, causes: list[Cause], evidence: list[Side]) -> Section:
    """`causes` are this series' entries in the list of regressions."""
    findings, listed = line.findings, [cause.first for cause in causes]
    remarks = [finding for finding in findings if finding.verdict == "regressed" or finding.notes]
    remarks.sort(key=lambda finding: (finding not in listed, finding.verdict != "regressed"))
    commands: dict[str, list[str]] = {}
    for finding in findings:
        if state(finding) == "inconclusive" and finding.command:
            commands.setdefault(finding.command, []).append(TITLES[finding.aspect])
    return Section(
        line,
        anchor(line.first),
        [_cell(case, line, gate) for case in line.cases.values()],
        columns.filled(list(line.cases.values())),
        _groups(line, remarks, evidence),
        remarks,
        {cause.first.id: cause.bisected for cause in causes if cause.bisection},
        _outputs(line),
        commands,
        [(finding, pictures.of_layers(finding)) for finding in _layer_findings(line, listed)],
    )
