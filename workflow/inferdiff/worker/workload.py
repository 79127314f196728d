"""The inputs of each inference: the next sample, or the next step of a model with state."""

from __future__ import annotations

import json
import os
from typing import Any

import numpy as np

from inferdiff.worker.adapter import Tensors

# Both lie beside the first inference's inputs.
DESCRIPTION = "workload.json"
SAMPLES = "samples.bin"
RECORDS = "samples.json"  # in place of both, for a program
_MOST_CHANGED = 4096


class Workload:
    """A place counts the inferences of one pass: all steps of the first stored sample, then those of the next."""

    renews = False  # whether even a lone sample has to be made anew for each inference

    def __init__(self, first: Tensors, folder: str | None = None) -> None:
        """Without a folder, or a description in it, the workload repeats `first`."""
        description: dict[str, Any] = {}
        if folder is not None and os.path.exists(os.path.join(folder, DESCRIPTION)):
            with open(os.path.join(folder, DESCRIPTION)) as file:
                description = json.load(file)
        self.first = first
        self.path = os.path.join(folder or "", SAMPLES)
        self.samples: list[tuple[int, list[str]]] = description.get("samples", [])
        self.carry: dict[str, str] = description.get("carry", {})
        self.decoder: dict[str, str] = description.get("decoder", {})
        self.sequences: list[str] = description.get("sequences", [])
        self.steps: int = description.get("steps") or 1
        self.length = max(len(self.samples), 1) * self.steps
        self.period: int = description.get("steps") or self.length  # the state is reset after so many places

    def only(self, feed: Tensors) -> Workload:
        """A workload that repeats these inputs."""
        other = Workload(feed)
        other.sequences = [name for name in self.sequences if name in feed]
        return other

    def stored(self, index: int) -> Tensors:
        if not self.samples:
            return self.first
        offset, names = self.samples[index]
        with open(self.path, "rb") as file:
            file.seek(offset)
            return {**self.first, **{name: np.lib.format.read_array(file) for name in names}}

    def as_fed(self, feed: Tensors) -> Tensors:
        return {**feed, **{name: list(feed[name]) for name in self.sequences}}

    def carried(self, before: Tensors, outputs: Tensors) -> Tensors:
        """A merged encoder-decoder returns its encoder's cache only once, and empty tensors after that."""
        missing = set(self.carry.values()) - set(outputs)
        if missing:
            raise ValueError(f"`carry` names {min(missing)}, and the outputs are {', '.join(outputs)}.")
        return {
            name: np.array(outputs[source], before[name].dtype) if outputs[source].size else before[name]
            for name, source in self.carry.items()
        }

    def next_token(self, outputs: Tensors) -> list[int] | None:
        """The likeliest one for each row of the batch."""
        logits = outputs.get("logits", next(iter(outputs.values())) if self.carry else None)
        if not self.decoder or logits is None or logits.ndim < 2:
            return None
        return [int(token) for token in logits.reshape(len(logits), -1, logits.shape[-1])[:, -1].argmax(-1)]

    def next_step(self, before: Tensors, outputs: Tensors, token: list[int] | None = None) -> Tensors:
        """`token` replaces a decoder's own choice."""
        feed = {**before, **self.carried(before, outputs)}
        token = token or self.next_token(outputs)
        if token is None:
            return feed
        has_cache = bool(self.carry) or "beams" in self.decoder  # without one, each step reads the whole text again
        for role, name in self.decoder.items():
            old = before[name]
            if role == "use_cache":
                feed[name] = np.ones_like(old)
            elif role != "beams":
                last = old[..., -1:]
                new = np.reshape(token, last.shape) if role == "tokens" else last + 1 if "positions" in role else last
                new = np.ones_like(last) if role == "mask" else new.astype(old.dtype)
                feed[name] = new if has_cache and role != "mask" else np.concatenate([old, new], -1)
        return feed


def resized(feed: Tensors, shapes: dict[str, list[int]]) -> Tensors:
    """The values repeat to fill each shape."""
    return {**feed, **{name: np.resize(feed[name], shape) for name, shape in shapes.items()}} if shapes else feed


def with_new_values(feed: Tensors, sources: dict[str, Any], random: Any, every: bool = False) -> Tensors:
    """Draws some values of each input in `sources` anew, or `every` one: from a range, words, or near the old."""
    changed = dict(feed)
    for name, source in sources.items():
        words = source and isinstance(source[0], str)
        changed[name] = array = np.array(feed[name], np.array(source).dtype if words else None, order="C")
        some = array.reshape(-1)[:: 1 if every else array.size // _MOST_CHANGED + 1]
        if words:
            some[:] = random.choice(source, some.size)
        elif source is None:
            some[:] = some * random.uniform(0.999, 1, some.size)
        elif array.dtype.kind == "f":
            some[:] = random.uniform(source[0], source[1], some.size)
        else:
            low, high = np.ceil(source)
            some[:] = np.floor(random.uniform(low, high, some.size))
    return changed
