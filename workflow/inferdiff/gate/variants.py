"""Compares each variant with its model, version by version. A variant is meant to differ, so none of it is gated."""

from collections.abc import Iterator

from inferdiff import words
from inferdiff.probes.pair import Pair, Setting, Side
from inferdiff.probes.registry import ASPECTS, TITLES
from inferdiff.records.finding import Finding, Variant


def pairs(setting: Setting, sides: list[Side]) -> Iterator[Pair]:
    cases = {(side.case.model, side.case.framework, side.case.version, side.case.target): side for side in sides}
    for (_, *where), variant in cases.items():
        model = cases.get((variant.variant_of or "", where[0], where[1], where[2]))
        if variant.variant_of and model and "unavailable" not in (model.case.status, variant.case.status):
            yield Pair(setting, model, variant)


def summed_up(pair: Pair, findings: list[Finding]) -> Variant:
    (a, b), sizes = pair.cases, [side.model.size_bytes if side.model else 0 for side in (pair.baseline, pair.candidate)]
    size_ratio = sizes[1] / sizes[0] if all(sizes) else None
    parts = [
        f"{TITLES[finding.aspect]} {words.estimate(finding.ratio, finding.interval)}"
        for finding in reversed(findings)
        if finding.ratio and ASPECTS[finding.aspect].figure and ASPECTS[finding.aspect].by_default == "required"
    ]
    parts += [f"file size {words.times(size_ratio)}"] if size_ratio else []
    what = (pair.findings.get("outputs") or pair.findings["status"]).summary.removeprefix(f"{pair.title}: ")
    return Variant(
        model=a.model,
        variant=b.model,
        framework=b.framework,
        version=b.version,
        target=b.target,
        size_ratio=size_ratio,
        findings=findings,
        summary=f"{pair.title}: {', '.join(parts)}{'; ' if parts else ''}{what}",
    )
