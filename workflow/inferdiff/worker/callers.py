"""Several callers at once on one loaded model. Each answer is checked against the one that a lone caller got."""

from __future__ import annotations

import copy
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Iterator

import numpy as np

from inferdiff.stats import names, parts
from inferdiff.worker import workload
from inferdiff.worker.adapter import Adapter, Tensors
from inferdiff.worker.workload import Workload

_MOST_FEEDS = 32
_GENERATED_FEEDS = 4
_ROUNDING = 0.01  # of the tolerance


def feeds_of(own: Workload, sources: dict[str, Any]) -> list[Tensors]:
    """They differ from each other wherever they can, or a caller could not tell its answer from another's."""
    count = own.length // own.steps
    if count > 1:
        return [own.as_fed(own.stored(at * count // min(count, _MOST_FEEDS))) for at in range(min(count, _MOST_FEEDS))]
    random = np.random.RandomState(0)
    others = [workload.with_new_values(own.first, sources, random, every=True) for _ in range(_GENERATED_FEEDS - 1)]
    return [own.as_fed(feed) for feed in (own.first, *others[: len(others) * bool(sources)])]


class Callers:
    def __init__(self, adapter: Adapter, feeds: list[Tensors], count: int, renews: bool, rule: dict[str, Any]) -> None:
        """With `renews`, each call gets a copy of its feed. `rule` has `rtol`, `atol` and the `ignored` outputs."""
        self.adapter, self.feeds, self.renews, self.rule = adapter, feeds, renews, rule
        started = time.perf_counter()
        self.expected = [self._alone(feed) for feed in feeds]
        self.alone_s = (time.perf_counter() - started) / len(feeds)
        again = [self._alone(feed) for feed in reversed(feeds)][::-1]
        varying = {name for first, second in zip(self.expected, again) for name, _ in self._wrong(first, second)}
        self.expected = [{name: own[name] for name in own if name not in varying} for own in self.expected]
        self.callers = [adapter.caller(feeds[0]) for _ in range(count)]
        self.calls = [[caller.bind(feed) for feed in feeds] for caller in self.callers]
        self.pool = ThreadPoolExecutor(count)

    def _alone(self, feed: Tensors) -> Tensors:
        outputs = self.adapter.name_outputs(self.adapter.bind(copy.deepcopy(feed) if self.renews else feed)())
        is_nested, ignored = hasattr(self.adapter, "function"), self.rule["ignored"]
        kept = (name for name in outputs if not any(names.matches(name, one, is_nested) for one in ignored))
        return {name: outputs[name].copy() for name in kept}

    def _wrong(self, expected: Tensors, found: Tensors) -> Iterator[tuple[str, str]]:
        for name, array in expected.items():
            if name not in found:
                yield name, "is missing"
            elif not np.array_equal(array, found[name]):
                how = parts.excess(array, found[name], self.rule["rtol"], self.rule["atol"])
                if not how and self._is_anothers(name, array, found[name]):
                    how = "is that of another sample"
                yield from [(name, how)] if how else []

    def _is_anothers(self, name: str, own: Any, found: Any) -> bool:
        """For answers that lie within the tolerance of each other, but further apart than rounding puts them."""
        is_known = any(name in other and np.array_equal(other[name], found) for other in self.expected)
        return is_known and bool(parts.excess(own, found, self.rule["rtol"] * _ROUNDING, 0))

    def _in_a_thread(self, number: int, places: Iterator[int]) -> list[tuple[int, float, Any]]:
        answers = []
        for place in places:
            index = place % len(self.feeds)
            caller = self.callers[number]
            call = caller.bind(copy.deepcopy(self.feeds[index])) if self.renews else self.calls[number][index]
            started = time.perf_counter()
            result = call()
            answers.append((index, time.perf_counter() - started, result))
        return answers

    async def _in_a_task(self, program: Any, places: Iterator[int]) -> list[tuple[int, float, Any]]:
        answers = []
        for place in places:
            index = place % len(self.feeds)
            sample = copy.deepcopy(self.feeds[index]).values()
            started = time.perf_counter()
            result = await program.awaited(program.function(*sample))
            answers.append((index, time.perf_counter() - started, result))
        return answers

    def _together(self, places: Iterator[int]) -> Any:
        """The callers take their next place from one iterator, as a server's threads take requests from a queue."""
        program: Any = self.adapter
        if getattr(program, "loop", None) is None:
            running = [self.pool.submit(self._in_a_thread, number, places) for number in range(len(self.callers))]
            return [one.result() for one in running]
        import asyncio

        async def gathered() -> Any:
            return await asyncio.gather(*(self._in_a_task(program, places) for _ in self.callers))

        return program.run_async(gathered())

    def burst(self, start: int, count: int) -> dict[str, Any]:
        started = time.perf_counter()
        answers = [answer for own in self._together(iter(range(start, start + count))) for answer in own]
        wall_s = time.perf_counter() - started
        found = (next(self._wrong(self.expected[at], self.adapter.name_outputs(one)), None) for at, _, one in answers)
        wrong = [f"output {name} {how}" for name, how in filter(None, found)]
        samples_s = [round(seconds, 7) for _, seconds, _ in answers]
        return {"wall_s": wall_s, "samples_s": samples_s, "wrong": len(wrong), "example": next(iter(wrong), None)}
