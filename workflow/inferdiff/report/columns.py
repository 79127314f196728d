"""A case's figures as text. The page and the summary both take them from here, so that they agree."""

from collections.abc import Callable, Iterable

from inferdiff import words
from inferdiff.records.finding import Case

_NONE = "–"
_COLUMNS: dict[str, Callable[[Case], str]] = {
    "Status": lambda case: case.status.replace("_", " "),
    "Latency": lambda case: words.duration(case.latency_s),
    "p95": lambda case: words.duration(case.latency_p95_s),
    "p99": lambda case: words.duration(case.latency_p99_s),
    "Throughput per second": lambda case: words.rate(case.throughput_per_s),
    "Calls per second under load": lambda case: words.rate(case.concurrent_per_s),
    "p99 under load": lambda case: words.duration(case.concurrent_p99_s),
    "CPU time": lambda case: words.duration(case.cpu_time_s),
    "First inference": lambda case: words.duration(case.first_inference_s),
    "Load time": lambda case: words.duration(case.load_time_s),
    "Peak memory": lambda case: words.size(case.peak_memory_bytes),
    "GPU memory": lambda case: words.size(case.gpu_memory_bytes),
    "Leak": lambda case: words.leak(case.leak),
    "Largest batch": lambda case: _NONE if case.max_batch is None else str(case.max_batch),
    "Ran on": lambda case: ", ".join(filter(None, (case.device, case.precision, "TF32" * bool(case.tf32)))) or _NONE,
}


def filled(cases: list[Case], without: Iterable[str] = ()) -> dict[str, list[str]]:
    """By title, the columns that hold a figure for one of these cases at least."""
    columns = {title: list(map(cell, cases)) for title, cell in _COLUMNS.items() if title not in without}
    return {title: cells for title, cells in columns.items() if set(cells) != {_NONE}}
