"""The frameworks side by side."""

from inferdiff.probes.outputs.compare import behaviour_of
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.pair import Side
from inferdiff.records.finding import SideBySide
from inferdiff.stats import tensors
from inferdiff.store.tensors import read_outputs


def _row(first: Side, side: Side) -> SideBySide:
    case, agree, errors = side.case, None, []
    ours, theirs, behaviour = first.record(Outputs), side.record(Outputs), first.once(behaviour_of)
    if ours and theirs and behaviour and not behaviour.random:
        allowed = tensors.allowance(side.tolerance, theirs.in_effect)
        found = tensors.compare(read_outputs(ours.runs[0]), read_outputs(theirs.runs[0]), allowed, loosely=True)
        agree, errors = (
            tensors.agree(found),
            [one.max_relative_error for one in found if one.max_relative_error is not None],
        )
    names = case.model, case.target, case.framework, case.version
    return SideBySide(*names, case.latency_s, case.peak_memory_bytes, agree, max(errors, default=None))


def side_by_side(sides: list[Side]) -> list[SideBySide]:
    newest: dict[tuple[str, str], dict[str, Side]] = {}
    for side in sides:
        if side.case.status == "ok":
            newest.setdefault((side.case.model, side.case.target), {})[side.case.framework] = side
    groups = [list(by_framework.values()) for by_framework in newest.values() if len(by_framework) > 1]
    return [_row(group[0], side) for group in groups for side in group]
