"""measurements.csv: one row for each case."""

import io
from csv import writer

from inferdiff.gate import series
from inferdiff.records.finding import Findings

_COLUMNS = (
    "model framework version target status imported_version device precision latency_s latency_p95_s latency_p99_s "
    "throughput_per_s cpu_time_s first_inference_s load_time_s peak_memory_bytes gpu_memory_bytes max_batch message"
)
_UNDER_LOAD = ("callers", "concurrent_per_s", "concurrent_p99_s")
_LEAK_COLUMNS = ("verdict", "bytes_per_inference", "bytes_per_load", "retained_bytes")


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if risky else cell


def csv(findings: Findings, machines: dict[str, Findings] | None = None) -> str:
    """With `machines`, it has their cases, and a last column with their names."""
    columns, content = _COLUMNS.split(), io.StringIO()
    table = writer(content)
    leak = [f"leak_{name}" for name in _LEAK_COLUMNS]
    table.writerow([*columns, *leak, "regressed_in", "measured", *_UNDER_LOAD, *["machine"] * bool(machines)])
    for machine, own in (machines or {"": findings}).items():
        lines = series.by_key(own)
        for case in own.cases:
            cells = [getattr(case, name) for name in columns]
            cells += [getattr(case.leak, name, None) for name in _LEAK_COLUMNS]
            line = lines[series.key(case)]
            against = line.pairs.get((line.baseline, case.version), {})
            cells.append(" ".join(aspect for aspect, finding in against.items() if finding.verdict == "regressed"))
            cells += [case.measured, *(getattr(case, name) for name in _UNDER_LOAD), *[machine] * bool(machines)]
            table.writerow(map(_inert, cells))
    return content.getvalue()
