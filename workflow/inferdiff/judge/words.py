"""How figures and names are written for people."""

import json
import shlex

from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.records.settings import Sources

ASPECTS = {
    "status": "status",
    "outputs": "outputs",
    "leak": "leak",
    "max_batch": "largest batch",
    "gpu_memory": "GPU memory",
    "peak_memory": "peak memory",
    "latency": "latency",
    "latency_p99": "p99 latency",
    "cpu_time": "CPU time",
    "first_inference": "first inference",
    "load_time": "load time",
}
PHASES = {
    "import": "the import",
    "load": "loading",
    "first_inference": "the first inference",
    "steady": "later inferences",
    "release": "the release",
}
STATUSES = {
    "ok": "runs",
    "failed": "fails",
    "crashed": "crashes",
    "timeout": "times out",
    "out_of_memory": "runs out of memory",
    "unavailable": "was not measured",
}


def _figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def size(count: float | None) -> str:
    if count is None:
        return "–"
    unit, scale = next((pair for pair in (("MiB", 1 << 20), ("KiB", 1 << 10)) if abs(count) >= pair[1]), ("B", 1))
    return f"{_figure(count / scale)} {unit}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    unit, scale = next((pair for pair in (("s", 1), ("ms", 1e-3)) if abs(seconds) >= pair[1]), ("µs", 1e-6))
    return f"{_figure(seconds / scale)} {unit}"


def times(ratio: float) -> str:
    return f"{ratio:.2f}×" if 0.1 <= ratio < 10 else f"{_figure(ratio)}×"


def span(interval: tuple[float, float]) -> str:
    return "–".join(f"{end:.2f}" if end < 100 else f"{end:.2g}" for end in interval)


def version(framework: str, name: str) -> str:
    return f"{FRAMEWORKS[framework].title} {name}"


def first_line(message: str | None, most: int = 240) -> str:
    line = " ".join((message or "").split())
    if len(line) <= most:
        return line
    return f"{line[: most // 3].rsplit(' ', 1)[0]} … {line[-most * 2 // 3 :].split(' ', 1)[-1]}"


def run_command(sources: Sources, **more: object) -> str:
    words = ["inferdiff", "run"]
    if sources.files:
        words += ["--configfile", *sources.files]
    if overrides := sources.overrides | more:
        words += [
            "--config",
            *(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in overrides.items()),
        ]
    return shlex.join(words)
