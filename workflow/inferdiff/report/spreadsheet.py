"""measurements.csv: one row for each case."""

import pandas as pd

from inferdiff.records.finding import Case, Findings

KEYS = ["model", "framework", "version", "target"]
_COLUMNS = (
    "status imported_version device precision latency_s latency_p95_s latency_p99_s throughput_per_s cpu_time_s "
    "first_inference_s load_time_s peak_memory_bytes gpu_memory_bytes max_batch message"
)
_LEAK_COLUMNS = ("verdict", "bytes_per_inference", "bytes_per_load", "retained_bytes")


def table(cases: list[Case]) -> pd.DataFrame:
    columns = KEYS + _COLUMNS.split()
    figures = pd.DataFrame([[getattr(case, name) for name in columns] for case in cases], columns=columns)
    leaks = pd.DataFrame(
        [[getattr(case.leak, name, None) for name in _LEAK_COLUMNS] for case in cases],
        columns=list(_LEAK_COLUMNS),
    )
    merged = figures.join(leaks.add_prefix("leak_"))
    return merged.astype({name: "Int64" for name in merged.columns if "bytes" in name or name == "max_batch"})


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if risky else cell


def csv(findings: Findings) -> str:
    frame = table(findings.cases)
    for column in ("model", "version", "imported_version", "device", "message"):
        frame[column] = frame[column].map(_inert)
    return frame.to_csv(index=False, lineterminator="\r\n")  # with which a lone CR in a cell is quoted too
