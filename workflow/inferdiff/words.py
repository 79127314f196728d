"""How figures and names are written for people."""

import json
import math
import re
from collections.abc import Iterable

from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.records.finding import Finding
from inferdiff.records.leak import LeakResult
from inferdiff.records.settings import Sources
from inferdiff.system import OS

PHASES = {
    "import": "the import",
    "load": "loading",
    "first_inference": "the first inference",
    "steady": "later inferences",
    "release": "unloading",
}
STATUSES = {
    "ok": "runs",
    "failed": "fails",
    "crashed": "crashes",
    "timeout": "times out",
    "out_of_memory": "runs out of memory",
    "unavailable": "was not measured",
}
_SMALL_LEAK_BYTES = 8 << 10  # where a larger one could hide, "no leak" alone would say too much
_WIDEST = 10  # an interval whose ends are further apart than this factor is not worth its digits


def _figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def size(count: float | None) -> str:
    if count is None:
        return "–"
    unit, scale = next((step for step in (("MiB", 1 << 20), ("KiB", 1 << 10)) if abs(count) >= step[1]), ("B", 1))
    return f"{_figure(count / scale)} {unit}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    unit, scale = next((step for step in (("s", 1), ("ms", 1e-3)) if abs(seconds) >= step[1]), ("µs", 1e-6))
    return f"{_figure(seconds / scale)} {unit}"


def rate(per_s: float | None) -> str:
    return "–" if per_s is None else f"{per_s:,.0f}" if per_s >= 99.95 else f"{per_s:.3g}"


def change(seconds: float) -> str:
    """Always in ms, so that a column of them can be compared at a glance."""
    decimals = sum(abs(seconds) < limit for limit in (0.1, 0.01, 0.001, 0.00001))
    return f"{seconds * 1e3:+.{decimals}f} ms".replace("-", "−")


def _ratio(ratio: float) -> str:
    return f"{ratio:.2f}" if 0.1 <= ratio < 10 else _figure(ratio) if ratio >= 0.001 else f"{ratio:.4f}"


def times(ratio: float) -> str:
    return f"{_ratio(ratio)}×"


def is_narrow(interval: tuple[float, float]) -> bool:
    return interval[1] <= _WIDEST * interval[0]


def span(interval: tuple[float, float]) -> str:
    """Of a wide interval, only the end that still says something."""
    low, high = map(times, interval)
    if is_narrow(interval):
        return f"between {low} and {high}"
    if interval[0] > 1:
        return f"uncertain, but above {low}"
    return f"uncertain, but below {high}" if interval[1] < 1.5 else "very uncertain"


def estimate(ratio: float, interval: tuple[float, float] | None) -> str:
    if interval and is_narrow(interval):
        return times(ratio) + f" ({span(interval)})" * (times(interval[0]) != times(interval[1]))
    says_something = interval and (interval[0] > 1 or interval[1] < 1.5)
    return f"about {times(ratio)}" + (f" ({span(interval)})" if interval and says_something else "")


def confidence(share: float) -> str:
    """With as many digits as it takes not to read as 100%."""
    digits = max(-math.floor(math.log10(1 - share) + 1e-9) - 2, 0)
    return f"{math.floor(share * 10 ** (digits + 2) + 1e-6) / 10**digits:.{digits}f}%"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def listed(names: Iterable[str], most: int = 5, last: str = "and") -> str:
    """`a, b and c`, or for well over `most` names, `a, b and 7 more`."""
    parts = list(dict.fromkeys(names))
    if len(parts) > most + 1:
        parts, last = [*parts[:most], f"{len(parts) - most} more"], "and"
    return f" {last} ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def version(framework: str, name: str) -> str:
    return f"{FRAMEWORKS[framework].title} {name}"


def on_target(target: str) -> str:
    return {"cpu": "", "auto": " (AUTO device)"}.get(target, f" ({target})")


def pair(finding: Finding) -> str:
    """How a finding's summary starts."""
    versions = f"{version(finding.framework, finding.baseline)} → {finding.candidate}"
    return f"{finding.model} on {versions}{on_target(finding.target)}"


def leak(result: LeakResult | None) -> str:
    """Memory that is only retained is no leak, and must not read as one."""
    if result is None:
        return "–"
    least = result.detectable_bytes_per_inference or 0
    none = "no leak" + f" over {size(least)} per inference" * (
        "heap_bytes" in result.not_counted or least > _SMALL_LEAK_BYTES
    )
    kept = f"{none}; a fixed {size(result.retained_bytes)} stays after unloading"
    return {"leak": "leaks", "retained": kept, "none": none}.get(result.verdict, result.verdict)


def first_line(message: str | None, most: int = 240) -> str:
    """Without the traceback, or the last lines that a script printed."""
    line = " ".join(re.split(r"\n(?:Traceback \(most recent call last\)|It printed):", message or "")[0].split())
    if len(line) <= most:
        return line
    return f"{line[: most // 3].rsplit(' ', 1)[0]} … {line[-most * 2 // 3 :].split(' ', 1)[-1]}"


def run_command(sources: Sources, **more: object) -> str:
    words = ["inferdiff", "pr", "--base", sources.pr.base] if sources.pr else ["inferdiff", "run"]
    if sources.files:
        words += ["--configfile", *sources.files]
    given = {key: value for key, value in sources.overrides.items() if not (sources.pr and key == "frameworks")}
    if overrides := given | more:
        words += [
            "--config",
            *(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in overrides.items()),
        ]
    return OS.join(words)


def rise(ratio: float, interval: tuple[float, float] | None, verdict: str, no_worse: bool, *figures: str) -> str:
    """What became of a figure, from before to after."""
    verbs = {"regressed": "rose", "improved": "fell", "same": "is the same"}
    verb = verbs.get(verdict, "is no worse" if no_worse else "is inconclusive")
    return f"{verb}: {' → '.join(figures)}, {estimate(ratio, interval)}"
