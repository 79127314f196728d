"""One shard's search: generates models, screens each on every version, and follows up what differs."""

import gc
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import msgspec

from inferdiff.hunt import sightings, steering
from inferdiff.hunt.generator.generate import Draft, TestCase, generate
from inferdiff.hunt.generator.recipes import RECIPES
from inferdiff.hunt.leads import Leads
from inferdiff.hunt.runner import Runner, Seen, Work
from inferdiff.hunt.sightings import DismissedError, Pair, Sighting
from inferdiff.hunt.symptoms import OutputCheck
from inferdiff.records.hunt import Searched, Shard, Tally
from inferdiff.records.names import on_cuda
from inferdiff.records.tolerance import Tolerance

_SAVE_EVERY_S = 2
_RELOAD_EVERY = 50  # one small model in so many is also loaded again and again, to see whether that leaks
_WEIGH_EVERY = 4
_PROBES_OF_SUPPORT = 3  # failures after which the map calls an operator unsupported
_LARGE_SHARE, _LARGE_START_S = 0.15, 3  # of the search's time, for the large scale
_ENLARGE_BELOW_S = 0.01  # a slower layer would take seconds at the large scale
_MEMORY_HINT_MB = 2  # so much more on a layer's scale earns a look at the large scale


def _checks(draft: Draft, number: int) -> dict[str, int]:
    if draft.scale in steering.TIMED:
        # Weighing the memory costs more than timing a simple kernel, which has little reason to take any.
        simple = draft.scale == "layer" and RECIPES[draft.recipe].weight < 2
        return {"memory": not simple or number % _WEIGH_EVERY == 0, "times": 2}
    if draft.scale == "medium":
        return {}
    return {"inferences": 8, "loads": 4 * (number % _RELOAD_EVERY == _RELOAD_EVERY - 1)}


class Search:
    def __init__(
        self,
        shard: Shard,
        operators: list[str],
        runners: dict[str, Runner],
        tolerance: Tolerance,
        state: Searched,
        work: Work,
        folder: Path,
    ) -> None:
        """`operators` is empty for all. `runners` has the versions, oldest first. The leads' models go in `folder`."""
        self._operators, self._runners, self._state, self._work = set(operators), runners, state, work
        recipes = steering.share_out(operators, shard.index, shard.count)
        self._steering = steering.Steering(recipes, operators or RECIPES, f"{shard.seed} {shard.index}", state)
        self._leads = Leads(state.leads, folder, work)
        outputs = OutputCheck(tolerance, low_precision=on_cuda(state.target))
        self._pairs = [
            Pair((older, newer), runners[older], runners[newer], tolerance, outputs)
            for older, newer in pairwise(runners)
        ]

    def _tallies(self, version: str, test_case: TestCase) -> list[Tally]:
        by_operator = self._state.tallies.setdefault(version, {})
        return [by_operator.setdefault(operator, Tally()) for operator in test_case.operators]

    def _screen(self, draft: Draft, test_case: TestCase, checks: dict[str, int]) -> dict[str, Seen]:
        """What each version did. Where no older one ran the model, the newest tries it only to fill in the map."""
        seen: dict[str, Seen] = {}
        alone = RECIPES[draft.recipe].is_operator and not draft.followers
        for version, runner in self._runners.items():
            if version == self._pairs[-1].names[1] and not any(older.status == "ok" for older in seen.values()):
                tally = self._state.tallies.get(version, {}).get(draft.recipe, Tally())
                if not alone or tally.ran or tally.failed >= _PROBES_OF_SUPPORT or draft.scale in steering.TIMED:
                    break
            seen[version] = runner.examine(test_case, False, **checks)
            for operator, tally in zip(test_case.operators, self._tallies(version, test_case), strict=True):
                tally.ran += seen[version].status == "ok"
                tally.failed += seen[version].status != "ok" and alone and operator == draft.recipe
        return seen

    def _follow(self, draft: Draft, fault: Sighting, test_case: TestCase) -> bool:
        """Returns whether the fault was known."""
        test_case = fault.with_fewest_threads(test_case)
        if self._leads.explains(fault, test_case):
            return True
        try:
            fault.verify(test_case)
            test_case = self._leads.add(fault, test_case)
        except DismissedError as error:
            self._state.dismissed[error.reason] = self._state.dismissed.get(error.reason, 0) + 1
            if error.reason in sightings.REAL_DIFFERENCES:
                self._note_difference(draft, fault.pair, test_case)
            return False
        self._steering.reward(draft, test_case.operators)
        self._steering.revisit([node.op_type for node in test_case.example.steps])
        for tally in self._tallies(fault.pair.names[1], test_case):
            tally.differed += 1
        return False

    def _note_difference(self, draft: Draft, pair: Pair, test_case: TestCase) -> None:
        """For a difference that is no regression. Without shrinking, only a lone operator can be blamed for it."""
        if len(test_case.operators) == 1:
            (tally,) = self._tallies(pair.names[1], test_case)
            tally.differed += 1
            if tally.differed == 1:
                self._steering.reward(draft, test_case.operators)

    def _is_wanted(self, draft: Draft, test_case: TestCase) -> bool:
        """A pattern may use only the operators that were asked for."""
        return not self._operators or draft.recipe in self._operators or self._operators.issuperset(test_case.operators)

    def _try(self, draft: Draft, checks: dict[str, int]) -> None:
        started_s = self._work.spent_s
        test_case = generate(draft)
        if test_case is None or not self._is_wanted(draft, test_case):
            self._steering.record(draft, loaded=False, known=False)
            return
        seen = self._screen(draft, test_case, checks)
        if draft.scale == "layer":
            self._steering.charge(draft, self._work.spent_s - started_s)
        self._state.tried += 1
        self._state.timed += "times" in checks
        loaded = known = enlarge = False
        for pair in self._pairs:
            before, after = (seen.get(name) for name in pair.names)
            if before is None or after is None or before.status != "ok":
                continue
            loaded = True
            if after.status == "ok":
                for tally in self._tallies(pair.names[1], test_case):
                    tally.compared += 1
                hint = sightings.hungrier(before, after, pair.tolerance, _MEMORY_HINT_MB)
                enlarge |= hint and after.latency_s < _ENLARGE_BELOW_S
                if sightings.slower(1.5 * after.latency_s, before.latency_s, pair.tolerance):
                    self._steering.reward(draft, ())
            for fault in sightings.spot(pair, test_case, before, after):
                known |= self._follow(draft, fault, test_case)
        self._steering.record(draft, loaded, known)
        if enlarge and draft.scale == "layer":
            self._try_large(msgspec.structs.replace(draft, scale="large"), checks)

    def _try_large(self, draft: Draft, checks: dict[str, int]) -> None:
        """Only a large model can pass the floor of the tolerance on memory, but each costs seconds."""
        started_s = self._work.spent_s
        if self._state.large_s < _LARGE_START_S + _LARGE_SHARE * started_s:
            self._try(draft, checks)
            self._state.large_s += self._work.spent_s - started_s

    def run(self, budget_s: float, save: Callable[[], None]) -> None:
        """Goes on from the state's last draft until the budget is spent. `save` is called every few seconds."""
        state = self._state
        gc.freeze()  # which keeps each collection short
        self._work.start_from(state.spent_s)
        while self._work.spent_s < budget_s:
            draft = self._steering.draft(state.drafts)
            (self._try_large if draft.scale == "large" else self._try)(draft, _checks(draft, state.drafts))
            state.drafts += 1
            if self._work.spent_s > state.spent_s + _SAVE_EVERY_S:
                state.spent_s = self._work.spent_s
                save()
                gc.collect()  # each reference evaluator is a cycle that holds a model
        state.spent_s = self._work.spent_s
