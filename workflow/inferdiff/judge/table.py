"""All cases as one table, and the frameworks side by side."""

import pandas as pd

from inferdiff.judge.cases import Summed
from inferdiff.records.finding import Case, SideBySide
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors
from inferdiff.store.tensors import read_outputs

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


def side_by_side(summed: list[Summed], tolerance: Tolerance) -> list[SideBySide]:
    cases = table([one.case for one in summed])
    newest = cases[cases.status == "ok"].groupby(["model", "target", "framework"], sort=False).tail(1)
    rows = []
    for _, group in newest.groupby(["model", "target"], sort=False):
        members = [summed[index] for index in group.index]
        first = members[0]
        for one in members if len(members) > 1 else ():
            case = one.case
            row = SideBySide(
                case.model,
                case.target,
                case.framework,
                case.version,
                case.latency_s,
                case.peak_memory_bytes,
                None,
                None,
            )
            ours, theirs = first.evidence.outputs, one.evidence.outputs
            if ours and theirs and first.behaviour and not first.behaviour.random:
                allowed = tensors.allowance(tolerance, theirs)
                found = tensors.compare(read_outputs(ours.runs[0]), read_outputs(theirs.runs[0]), allowed, loosely=True)
                errors = [each.max_relative_error for each in found if each.max_relative_error is not None]
                row.outputs_agree, row.max_relative_error = tensors.agree(found), max(errors, default=None)
            rows.append(row)
    return rows
