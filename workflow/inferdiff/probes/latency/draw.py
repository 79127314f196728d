"""The charts of times."""

from collections.abc import Iterator

from inferdiff import words
from inferdiff.probes.pictures import BARS, Cell, Picture, Shown, bars, picture, thinned
from inferdiff.records.timing import Timing
from inferdiff.stats import sequential


def _ratios(shown: Shown) -> Iterator[Picture]:
    rows: list[tuple[Cell, ...]] = []
    confidence = None
    for finding in shown.findings:
        if finding.aspect == "latency" and finding.baseline == shown.baseline and finding.ratio:
            drawn = finding.interval if finding.interval and words.is_narrow(finding.interval) else None
            label = finding.candidate if drawn else f"{finding.candidate} (uncertain)"
            limit = None if finding.tolerance is None else 1 + finding.tolerance
            rows.append(
                (label, finding.ratio, *(drawn or (None, None)), words.estimate(finding.ratio, finding.interval), limit)
            )
            confidence = finding.confidence or confidence
    interval = f", with its {words.confidence(confidence)} interval" if confidence else ""
    caption = f"Latency against {shown.baseline}{interval}" + "; orange marks the tolerance" * any(
        row[-1] for row in rows
    )
    return picture("ratios", caption, [*BARS, "limit"], rows, "ratio")


def _samples(shown: Shown) -> Iterator[Picture]:
    rows = []
    for side in shown.measured:
        rounds = timing.rounds if (timing := side.record(Timing)) else []
        processes = (round_[side.label] for round_ in rounds if side.label in round_)
        samples = sorted(sample for process in processes for sample in sequential.steady_samples(process))
        rows += [(side.case.version, sample * 1e3) for sample in thinned(samples, 101)]
    return picture("samples", "Single inferences, from the fastest to the slowest", BARS[:2], rows, "ms")


def pictures(shown: Shown) -> Iterator[Picture]:
    figures = [(case.version, case.latency_s, case.latency_range_s) for case in shown.cases]
    yield from bars("Latency. The line runs from the fastest repeat of the timing to the slowest", figures, "ms")
    yield from _ratios(shown)
    yield from _samples(shown)
    if any(one.aspect == "latency_p99" and one.verdict in ("regressed", "improved") for one in shown.findings):
        yield from bars("p99 latency", [(case.version, case.latency_p99_s, None) for case in shown.cases], "ms")
