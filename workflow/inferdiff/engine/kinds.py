"""Every kind of task: the probes, the follow-up tasks and a hunt's search."""

from inferdiff.diagnose.loaded.record import RunAlone
from inferdiff.diagnose.workarounds.record import Trials
from inferdiff.probes.registry import PROBES
from inferdiff.records.explanation import Located
from inferdiff.records.hunt import Searched
from inferdiff.records.job import PlannedTask
from inferdiff.records.outputs import CrossCheck
from inferdiff.records.settings import Limits
from inferdiff.store import results

RECORDS: dict[str, type] = {name: probe.record for name, probe in PROBES.items()} | {
    "referees": CrossCheck,
    "switches": Trials,
    "nodes": Located,
    "loaded": RunAlone,
    "search": Searched,
}
# The rules that are not named after their kind.
RULES = {"referees": "cross_check", "switches": "workarounds", "loaded": "loaded_models"}


def is_current(planned: PlannedTask, limits: Limits) -> bool:
    return results.is_current(planned, limits, RECORDS[planned.task.kind])
