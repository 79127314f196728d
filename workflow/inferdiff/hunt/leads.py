"""Turns a fault into a lead: shrinks its model, and merges it with the leads that share its cause."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from inferdiff import checksums
from inferdiff.diagnose.reduce.example import Example
from inferdiff.diagnose.reduce.shrink import shrink
from inferdiff.files import digest
from inferdiff.hunt import merge, siblings, symptoms
from inferdiff.hunt.generator.generate import TestCase
from inferdiff.hunt.generator.recipes import RECIPES
from inferdiff.hunt.runner import Work
from inferdiff.hunt.sightings import Sighting
from inferdiff.records.hunt import Lead

_SHRINK_S = 1.5  # of the search's own work, for the nodes and again for the sizes
_SHRINK_MEMORY_S = 5  # each look at so large a model takes about a second


def _lead(fault: Sighting, test_case: TestCase) -> Lead:
    return Lead(
        baseline=fault.pair.names[0],
        candidate=fault.pair.names[1],
        aspect=fault.aspect,
        symptom=fault.symptom,
        operators=test_case.operators,
        threads=test_case.threads,
        nodes=sum(operator != "Constant" for operator in test_case.example.operators),
        size_bytes=test_case.example.size_bytes,
        ratio=fault.ratio,
        located=symptoms.names_its_cause(fault.symptom),
        commonness=min(RECIPES[name].weight for name in test_case.operators),
    )


class Leads:
    def __init__(self, leads: list[Lead], folder: Path, work: Work) -> None:
        self._leads, self._folder, self._work = leads, folder, work

    def explains(self, fault: Sighting, test_case: TestCase) -> bool:
        """Whether an earlier lead accounts for this sighting, which is then counted there."""
        sighting = _lead(fault, test_case)
        for lead in self._leads:
            if merge.explains(lead, sighting):
                lead.sightings += 1
                return True
        return False

    def _shrunk(self, fault: Sighting, test_case: TestCase, sizes: bool) -> TestCase:
        end_s = self._work.spent_s + (_SHRINK_MEMORY_S if fault.aspect == "peak_memory" else _SHRINK_S)

        def shows(example: Example) -> bool:
            return self._work.spent_s < end_s and fault.shows(replace(test_case, example=example))

        def run(example: Example) -> list[dict[str, np.ndarray]] | None:
            return fault.pair.baseline.outputs(replace(test_case, example=example))

        smallest = shrink(test_case.example, shows, run=run, budget_s=math.inf, sizes=sizes)
        return (
            test_case
            if smallest is test_case.example
            else fault.with_fewest_threads(replace(test_case, example=smallest))
        )

    def _saved(self, lead: Lead, test_case: TestCase) -> Lead:
        """Named by its content, so that a stopped search never leaves other files under a name that is in use."""
        model = test_case.example.model.SerializeToString()
        arrays = [array.tobytes() for feed in test_case.example.feeds for array in feed.values()]
        lead.folder = str(self._folder / digest(model, arrays, test_case.threads))
        Path(lead.samples).mkdir(parents=True, exist_ok=True)
        Path(lead.model).write_bytes(model)
        for number, feed in enumerate(test_case.example.feeds, 1):
            np.savez(f"{lead.samples}/{number}.npz", allow_pickle=False, **feed)
        checksums.seal(Path(lead.folder))
        return lead

    def add(self, fault: Sighting, test_case: TestCase) -> TestCase:
        """Returns the model without the nodes that the fault does not need. Raises DismissedError."""
        test_case = self._shrunk(fault, test_case, sizes=False)
        new = _lead(fault, test_case)
        related = [known for known in self._leads if merge.share_a_cause(known, new)]
        if all(merge.simplicity(new) < merge.simplicity(known) for known in related):
            family = [self._shrunk(fault, test_case, sizes=True) if fault.sizes_can_shrink else test_case]
            family += filter(fault.is_shared_by, siblings.of(family[0]))
            # Only an exact fault is as sure to be confirmed with a related operator as with its own.
            best = min(family if fault.exact else family[:1], key=lambda member: merge.simplicity(_lead(fault, member)))
            fault.verify_smallest(best)
            new = self._saved(_lead(fault, best), best)
            new.also = [member.operators for member in family]
            related = [known for known in self._leads if known in related or merge.share_a_cause(known, new)]
        self._leads[:] = [known for known in self._leads if known not in related] + [merge.combined([*related, new])]
        return test_case
