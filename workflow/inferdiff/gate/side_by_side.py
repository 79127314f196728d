"""The frameworks side by side."""

from inferdiff.config.schema import Config
from inferdiff.gate.cases import Summed
from inferdiff.records.finding import SideBySide
from inferdiff.stats import tensors
from inferdiff.store.tensors import read_outputs


def side_by_side(summed: list[Summed], config: Config) -> list[SideBySide]:
    newest: dict[tuple[str, str], dict[str, Summed]] = {}
    for one in summed:
        if one.case.status == "ok":
            newest.setdefault((one.case.model, one.case.target), {})[one.case.framework] = one
    rows = []
    for (model, _), by_framework in newest.items():
        members, tolerance = list(by_framework.values()), config.tolerance_of(model)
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
