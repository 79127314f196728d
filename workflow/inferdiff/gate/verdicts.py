"""From a plan's measurements to its findings."""

from inferdiff import __version__, locations, words
from inferdiff.files import read_if_whole
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import cases, series, side_by_side, variants
from inferdiff.plan.records import Plan
from inferdiff.probes import status
from inferdiff.probes.pair import More, Pair, Setting, Side
from inferdiff.probes.registry import CHOICES, PROBE_OF, PROBES
from inferdiff.records.comparison import pairs
from inferdiff.records.explanation import Bisection
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.outputs import CrossCheck
from inferdiff.system import OS
from inferdiff.workloads import builtin


def _bisect_command(plan: Plan, pair: Pair, finding: Finding) -> str | None:
    """Only where published releases lie between the two."""
    if not (pair.baseline.subject and pair.candidate.subject):
        return None
    baseline, candidate = (
        plan.environments[one.environment].record for one in (pair.baseline.subject, pair.candidate.subject)
    )
    if not (baseline.lock and candidate.lock and baseline.request.kind == candidate.request.kind == "release"):
        return None
    package = FRAMEWORKS[finding.framework].package_for(candidate.request.cuda)
    good, bad = (".".join(lock.packages.get(package, "").split(".")[:3]) for lock in (baseline.lock, candidate.lock))
    if good in (bad, candidate.lock.previous_release) or bad == baseline.lock.previous_release:
        return None
    options = ["--aspect", finding.aspect, *([] if finding.target == "cpu" else ["--target", finding.target])]
    witness, usual = pair.witnesses.get(finding.aspect), PROBE_OF.get(finding.aspect, PROBE_OF["outputs"]).name
    if witness in CHOICES["probes"] and witness != usual:
        options += ["--probes", f"{usual},{witness}"]
    positional = [finding.model, finding.framework, good, bad]
    ordered = [*options, "--", *positional] if finding.model.startswith("-") else positional + options
    return OS.join(["inferdiff", "bisect", *ordered])


def _bisections(plan: Plan) -> list[Bisection]:
    stored = (read_if_whole(path, Bisection) for path in sorted(locations.BISECTIONS.glob("*.json")))
    return [bisection for bisection in stored if bisection and bisection.model in plan.config.models]


def _comparisons(line: list[Side]) -> list[tuple[Side, Side]]:
    """Any version up to the first that runs may be the baseline. One that is unavailable meets the last, to say so."""
    statuses = [side.case.status for side in line[:-1]]
    first = next((at for at, one in enumerate(statuses) if one != "unavailable"), 0)
    running = statuses.index("ok") if "ok" in statuses else max(len(statuses) - 1, first)
    return [(missing, line[-1]) for missing in line[:first]] + pairs(line, range(first, running + 1))


def measured(plan: Plan) -> list[Side]:
    summed = cases.read(plan)
    for side in summed:
        cases.describe(side)
    _advise(plan, summed)
    return summed


def _advise(plan: Plan, summed: list[Side]) -> None:
    """Where a model fails on every version of a framework, the inputs that we made up may be to blame."""
    runs = {(one.case.model, one.case.framework) for one in summed if one.case.status == "ok"}
    models = plan.models_by_name
    for case in (one.case for one in summed):
        if case.status == "failed" and case.model in models and (case.model, case.framework) not in runs:
            for observation in (one for one in case.observations if one.kind == "fails"):
                if why := builtin.INVALID.get(models[case.model].builtin or ""):
                    observation.summary, observation.expected = why, True
                elif advice := models[case.model].advice:
                    observation.summary = f"{observation.summary.rstrip('.')}. {advice}"


def _doubt_remembered(pair: Pair) -> None:
    """A timing repeats its samples, so it meets nothing but the cache of a function that has one."""
    if not all(
        any(one.in_effect.remembers for one in side.measurements.values()) for side in (pair.baseline, pair.candidate)
    ):
        return
    why = "the function remembers its answers, so only its cache was timed. Name the function behind the cache"
    for aspect in (aspect for probe in PROBES.values() if probe.timed for aspect in probe.aspects):
        finding = pair.findings.get(aspect.name)
        if finding and aspect.by_default != "reported" and finding.verdict != "regressed":
            pair.add(aspect.name, "inconclusive", f"{aspect.title} is inconclusive: {why}, such as `NAME.__wrapped__`")
            pair.wants.pop(aspect.name, None)


def _compare(pair: Pair) -> list[Finding]:
    if pair.cases[1].requested or any(case.status != "unavailable" for case in pair.cases):
        status.compare(pair)
        for probe in PROBES.values():
            probe.part("compare").compare(pair)
        _doubt_remembered(pair)
    return list(pair.findings.values())


def setting_of(plan: Plan) -> Setting:
    asked = {(check.model, check.aspect) for check in plan.checks}
    models = {model for model, _ in asked}
    required = [aspect for aspect in plan.gate.required if all((model, aspect) in asked for model in models)]
    return Setting(plan.config, plan.risk, required)


def _offer_more(plan: Plan, wanting: list[tuple[Finding, More]]) -> None:
    """Each command raises every budget that fell short, so one run settles all that the gate waits for."""
    needed = [more for _, more in wanting if not more.gate]
    for finding, own in wanting:
        overrides: dict[str, object] = {
            more.key: plan.sources.overrides.get(more.key, {}) | {"budget_s": more.budget_s}
            for more in sorted([*needed, own], key=lambda more: more.budget_s)
        }
        gate = {"gate": own.gate} if own.gate else {}
        finding.command = words.run_command(plan.sources, **dict(sorted(overrides.items())), **gate)


def judge(plan: Plan, summed: list[Side], cross_checks: dict[tuple[str, ...], CrossCheck]) -> Findings:
    """`cross_checks` are by model, framework, target, baseline and candidate."""
    setting, findings, wanting = setting_of(plan), [], []
    lines: dict[tuple[str, str, str], list[Side]] = {}
    for side in summed:
        lines.setdefault(series.key(side.case), []).append(side)
    for key, line in lines.items():
        for baseline, candidate in _comparisons(line):
            pair = Pair(
                setting, baseline, candidate, cross_checks.get((*key, baseline.case.version, candidate.case.version))
            )
            for finding in _compare(pair):
                if finding.verdict == "regressed":
                    finding.command = _bisect_command(plan, pair, finding)
                elif finding.aspect in pair.wants:
                    wanting.append((finding, pair.wants[finding.aspect]))
                findings.append(finding)
    _offer_more(plan, wanting)
    regressed = dict.fromkeys(finding.model for finding in findings if finding.verdict == "regressed")
    return Findings(
        inferdiff=__version__,
        command=words.run_command(plan.sources),
        config=plan.sources,
        config_hashes=plan.config_hashes,
        versions={name: [entry.name for entry in entries] for name, entries in plan.config.frameworks.items()},
        inputs={name: model.inputs_used() for name, model in plan.models_by_name.items()},
        cases=[one.case for one in summed],
        findings=findings,
        side_by_side=side_by_side.side_by_side(summed),
        variants=[variants.summed_up(pair, _compare(pair)) for pair in variants.pairs(setting, summed)],
        about={name: builtin.ABOUT[model.builtin] for name, model in plan.models_by_name.items() if model.builtin},
        bisections=_bisections(plan),
        tolerances={name: plan.config.tolerance_of(name) for name in regressed},
    )
