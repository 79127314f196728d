"""Repeats inferences for the leak probe, with changing samples, shapes and values."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from inferdiff.worker import workload
from inferdiff.worker.player import Player


class Repeater:
    def __init__(self, player: Player) -> None:
        self.player = player
        self.random = np.random.RandomState(0)
        self.begun = 0
        self.shapes: set[int] = set()

    def _begin(self, index: int, sources: dict[str, Any], shapes: list[dict[str, list[int]]]) -> None:
        own = self.player.workload
        feed = workload.resized(own.first, shapes[index - 1]) if shapes and index else own.stored(index)
        self.shapes.add(hash(tuple(getattr(value, "shape", None) for value in feed.values())))
        self.player.begin(workload.with_new_values(feed, sources, self.random), index * own.steps % own.period == 0)
        self.player.run()

    def repeat(
        self, count: int, deadline: float, sources: dict[str, Any], shapes: list[dict[str, list[int]]], length: int
    ) -> dict[str, int]:
        """Goes on through the first `length` samples or shapes, each with all its steps.

        It ends on the first one's first step, so that the buffers and the state are of one size in every snapshot.
        """
        steps = self.player.workload.steps
        done = 0
        while done < count and (not done or time.perf_counter() < deadline):
            self._begin(self.begun % length, sources, shapes)
            for _ in range(steps - 1):
                self.player.step()
                self.player.run()
            self.begun += 1
            done += steps
        if length * steps > 1:
            self._begin(0, sources, shapes)
            done += 1
        return {"done": done, "begun": self.begun, "shapes": len(self.shapes)}
