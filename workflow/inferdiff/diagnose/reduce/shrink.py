"""Makes an example as small as it can be while it still shows a fault."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from inferdiff.diagnose.reduce import cuts
from inferdiff.diagnose.reduce import sizes as resizing
from inferdiff.diagnose.reduce.example import Example
from inferdiff.diagnose.reference.evaluator import run_reference

Shows = Callable[[Example], bool | None]


class _OutOfTimeError(Exception):
    """The budget is spent, and the smallest example so far is the result."""


class _Shrinker:
    def __init__(self, example: Example, shows: Shows, run: cuts.Run, budget_s: float) -> None:
        self.shows, self.run = shows, run
        self.deadline = time.monotonic() + budget_s
        self.cutter = cuts.Cutter(example, run)

    @property
    def best(self) -> Example:
        return self.cutter.example

    def attempt(self, make: Callable[[], Example]) -> bool:
        """Adopts the example that `make` returns, if it can be made and shows the fault."""
        if time.monotonic() > self.deadline:
            raise _OutOfTimeError
        try:
            example = make()
        except ValueError:
            return False
        if not (example.feeds[0] and example.steps and self.shows(example)):
            return False
        self.cutter = cuts.Cutter(example, self.run)
        return True

    def leave_out(self, count: Callable[[], int], only: Callable[[list[int]], Example]) -> None:
        """Leaves out ever shorter runs of items, from the end to the start. `only` keeps the items at given places."""
        for length in cuts.chunks(count()):
            stop = count()
            while stop > 0:
                start = max(stop - length, 0)
                if kept := [at for at in range(count()) if not start <= at < stop]:
                    self.attempt(partial(only, kept))
                stop = min(start, count())

    def drop_feeds(self) -> None:
        self.leave_out(
            lambda: len(self.best.feeds), lambda kept: Example(self.best.model, [self.best.feeds[at] for at in kept])
        )

    def drop_outputs(self) -> None:
        self.leave_out(
            lambda: len(self.best.outputs),
            lambda kept: self.best.edited(self.best.nodes, [self.best.outputs[at] for at in kept]),
        )

    def cut_nodes(self) -> None:
        self.leave_out(
            lambda: len(self.cutter.steps), lambda kept: self.cutter.keep([self.cutter.steps[at] for at in kept])
        )

    def simplify_nodes(self) -> None:
        """Bypasses nodes, stores the results of constant ones, and drops optional inputs."""
        for name in reversed([node.output[0] for node in self.best.nodes]):
            node = next((node for node in self.best.nodes if node.output[0] == name), None)
            if node is None:
                continue
            varying = set(self.best.feeds[0]) | {name for step in self.cutter.steps for name in step.output}
            if name not in varying:
                edits = [partial(self.cutter.fold, node)]
            elif name in self.best.outputs or len(node.output) > 1:
                edits = []
            else:
                edits = [partial(self.cutter.bypass, node, one) for one in dict.fromkeys(node.input) if one in varying]
            any(map(self.attempt, [*edits, partial(cuts.without_last_input, self.best, node)]))

    def _resize(self, size: int, rule: Callable[[int], resizing.Resize]) -> bool:
        return any(self.attempt(partial(resizing.resized, self.best, rule(new))) for new in resizing.smaller(size))

    def shrink_sizes(self) -> None:
        for size in resizing.sizes(self.best):
            present = resizing.sizes(self.best)
            has_multiples = any(other > size and other % size == 0 for other in present)
            if size in present and not self._resize(size, partial(resizing.everywhere, size)) and has_multiples:
                self._resize(size, partial(resizing.with_multiples, size))
        for name, axis, size in resizing.axes(self.best):
            if (name, axis, size) in resizing.axes(self.best):
                self._resize(size, partial(resizing.on_one_axis, name, axis, size))


def shrink(
    example: Example, shows: Shows, *, run: cuts.Run = run_reference, budget_s: float = 60, sizes: bool = True
) -> Example:
    """The smallest example found within the budget. It is `example` itself if nothing smaller shows the fault.

    `run` computes the values that reach a cut. Without `sizes`, the dimensions stay as they are.
    """
    shrinker = _Shrinker(example, shows, run, budget_s)
    graph = [shrinker.drop_feeds, shrinker.drop_outputs, shrinker.cut_nodes, shrinker.simplify_nodes]
    passes = [*graph, shrinker.shrink_sizes] if sizes else graph
    ended_with: dict[int, Example] = {}  # by pass, the example that it could not improve
    with suppress(_OutOfTimeError):
        while due := [at for at in range(len(passes)) if ended_with.get(at) is not shrinker.best]:
            for at in due:
                before = shrinker.best
                passes[at]()
                ended_with[at] = before
    return shrinker.best
