"""Compares each variant with its model, version by version. A variant is meant to differ, so none of it is gated."""

from inferdiff import words
from inferdiff.gate.cases import Summed
from inferdiff.gate.pairs import Pair
from inferdiff.plan.records import Plan
from inferdiff.probes.outputs import compare as outputs
from inferdiff.records.finding import Finding, Variant
from inferdiff.stats.tensors import Allowance

_HEADLINE = ("latency", "peak_memory", "gpu_memory")


class _VariantPair(Pair):
    """Two cases that differ in their model's file."""

    def compare_outputs(self, a: outputs.Behaviour, b: outputs.Behaviour, allowed: Allowance) -> outputs.Judged:
        return outputs.agreement(a, b, allowed)

    @property
    def names(self) -> tuple[str, str]:
        return self.a.model, self.b.model

    @property
    def title(self) -> str:
        return f"{self.b.model} against {self.a.model} on {words.version(self.b.framework, self.b.version)}"


def _summary(pair: _VariantPair, findings: list[Finding], size_ratio: float | None) -> str:
    by_aspect = {finding.aspect: finding for finding in findings}
    parts = [
        f"{words.ASPECTS[finding.aspect]} {words.estimate(finding.ratio, finding.interval)}"
        for finding in findings
        if finding.aspect in _HEADLINE and finding.ratio
    ]
    parts += [f"file size {words.times(size_ratio)}"] if size_ratio else []
    told = by_aspect.get("outputs") or by_aspect["status"]
    on_target, _, what = told.summary.removeprefix(pair.title).partition(": ")
    return f"{pair.title}{on_target}: {', '.join(parts)}{'; ' if parts else ''}{what}"


def compare(plan: Plan, summed: list[Summed]) -> list[Variant]:
    cases = {(one.case.model, one.case.framework, one.case.version, one.case.target): one for one in summed}
    models, variants = plan.models_by_name, []
    for (name, framework, version, target), variant in cases.items():
        of = variant.evidence.planned.variant_of
        model = cases.get((of or "", framework, version, target))
        if of is None or model is None or "unavailable" in (model.case.status, variant.case.status):
            continue
        pair = _VariantPair(plan, model, variant)
        findings = pair.findings()
        for finding in findings:
            finding.command, finding.layers, finding.operators = None, [], []
        sizes = [models[key].size_bytes if key in models else 0 for key in (of, name)]
        size_ratio = sizes[1] / sizes[0] if all(sizes) else None
        variants.append(
            Variant(
                model=of,
                variant=name,
                framework=framework,
                version=version,
                target=target,
                size_ratio=size_ratio,
                findings=findings,
                summary=_summary(pair, findings, size_ratio),
            )
        )
    return variants
