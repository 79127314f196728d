"""Takes a loaded model through its workload, and keeps track of its state."""

from __future__ import annotations

from typing import Any, Callable

from inferdiff.worker.adapter import Adapter, Tensors
from inferdiff.worker.workload import Workload


class Player:
    def __init__(self, adapter: Adapter, workload: Workload) -> None:
        self.adapter, self.workload = adapter, workload
        self.has_state = adapter.stateful or bool(workload.carry) or workload.steps > 1
        self.feed = workload.first
        self.call: Callable[[], Any] = adapter.bind(workload.as_fed(self.feed))
        self.result: Any = None
        self.place = 0  # of the next inference

    def outputs(self) -> Tensors:
        return self.adapter.name_outputs(self.result)

    def _bind(self, feed: Tensors) -> None:
        if feed is not self.feed:
            self.feed, self.call = feed, self.adapter.bind(self.workload.as_fed(feed))

    def begin(self, feed: Tensors, fresh: bool = True) -> None:
        """Makes a sample the next inference. Unless it is `fresh`, it gets the state of the inference before."""
        if fresh and self.adapter.stateful:
            self.adapter.reset()
        if not fresh and self.workload.carry:
            feed = {**feed, **self.workload.carried(self.feed, self.outputs())}
        self._bind(feed)

    def step(self, token: list[int] | None = None) -> None:
        """Makes the same sample's next step the next inference."""
        self._bind(self.workload.next_step(self.feed, self.outputs(), token))

    def run(self) -> None:
        self.result = self.call()

    def advance(self) -> None:
        """Makes the next place the next inference."""
        workload, place = self.workload, self.place
        if place % workload.steps:
            self.step()
        else:
            self.begin(workload.stored(place // workload.steps), fresh=place % workload.period == 0)
        self.place = (place + 1) % workload.length

    def seek(self, place: int) -> None:
        """A model with state first runs the places before it, back to the last reset."""
        place %= self.workload.length
        reset_at = place - place % self.workload.period if self.has_state else place
        if not reset_at <= self.place <= place:
            self.place = reset_at
        while self.place != place:
            self.advance()
            self.run()
