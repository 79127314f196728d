"""Chooses what to generate next: every operator once, then more of what pays and less of what cannot be loaded."""

import random
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import TypeVar

from inferdiff.hunt.generator.draws import Scale
from inferdiff.hunt.generator.generate import DTYPES, OPSETS, Draft, dtypes_for, opsets_for
from inferdiff.hunt.generator.recipes import RECIPES
from inferdiff.records.hunt import Searched

T = TypeVar("T")
# Shares of the models. A large one costs about as much as a hundred small ones.
_SCALES: dict[Scale, float] = {"degenerate": 0.08, "small": 0.42, "medium": 0.2, "layer": 0.297, "large": 0.003}
TIMED: tuple[Scale, ...] = ("layer", "large")
# How much a recipe's weight counts. Wrong results come from rare combinations, which the heavy recipes have most of,
# while speed is a matter of single kernels.
_POWERS = {"untimed": 1.3, "layer": 0.7, "large": 1.5}
_CHAIN_REPEATS = 12
_MOST_LEADS = 3  # that raise a recipe's share


def _queue(scale: Scale) -> str:
    return scale if scale in TIMED else "untimed"


def share_out(operators: list[str], index: int, count: int) -> list[str]:
    """The recipes of one shard. Operators that are built alike often share a fault, so they stay together."""
    wanted = [name for name in RECIPES if not operators or name in operators or not RECIPES[name].is_operator]
    families: dict[object, list[str]] = {}
    for name in wanted:
        families.setdefault(RECIPES[name].build, []).append(name)
    if operators or len(families) < 4 * count:
        return wanted
    shares: list[list[str]] = [[] for _ in range(count)]

    def weight(names: list[str]) -> float:
        return float(sum(RECIPES[name].weight ** _POWERS["untimed"] for name in names))

    for family in sorted(families.values(), key=weight, reverse=True):
        min(shares, key=weight).extend(family)
    return shares[index]


class Steering:
    """All that it learns is in the state, so that a search can be resumed."""

    def __init__(self, recipes: list[str], followers: Iterable[str], seed: str, state: Searched) -> None:
        self._recipes, self._seed, self._counts, self._turns = recipes, seed, state.counts, state.turns
        self._chains = state.chains
        self._followers = [name for name in followers if not (RECIPES[name].first_only or RECIPES[name].within)]
        self._follower_weights = list(accumulate(min(RECIPES[name].weight, 4) for name in self._followers))
        self._operators = [name for name in recipes if RECIPES[name].is_operator]

    def _add(self, key: str, amount: float = 1) -> None:
        self._counts[key] = self._counts.get(key, 0) + amount

    def _yield(self, feature: str) -> float:
        """The share of the models with this feature that could have shown something new."""
        return (self._counts.get(f"useful {feature}", 0) + 1) / (self._counts.get(f"tried {feature}", 0) + 1)

    def _draw(self, rng: random.Random, kind: str, shares: Mapping[T, float]) -> T:
        return rng.choices(list(shares), [share * self._yield(f"{kind} {key}") for key, share in shares.items()])[0]

    def _stride(self, name: str, queue: str) -> float:
        leads = min(self._counts.get(f"leads {queue} {name}", 0), _MOST_LEADS)
        return float(1 / (RECIPES[name].weight ** _POWERS[queue] * (1 + leads) * self._yield(f"recipe {name}")))

    def _next_recipe(self, rng: random.Random, queue: str) -> str:
        """Recipes take turns, each as often as its weight says. Unlike random draws, this leaves none out by chance."""
        if queue not in self._turns:
            self._turns[queue] = {name: self._stride(name, queue) * rng.random() for name in self._recipes}
        turns = self._turns[queue]
        name = min(turns, key=turns.__getitem__)
        turns[name] += self._stride(name, queue)
        return name

    def draft(self, number: int) -> Draft:
        rng = random.Random(f"{self._seed} {number}")
        first_round = number < len(self._operators)
        scale: Scale = "small" if first_round else rng.choices(list(_SCALES), list(_SCALES.values()))[0]
        chain = self._chains.pop() if self._chains and not first_round and scale not in TIMED else []
        name = self._operators[number] if first_round else chain[0] if chain else self._next_recipe(rng, _queue(scale))
        opset = self._draw(rng, "opset", {opset: OPSETS[opset] for opset in opsets_for(name)})
        dtypes = {dtype: DTYPES[dtype] for dtype in dtypes_for(name, opset)}
        dtype = max(dtypes, key=dtypes.__getitem__) if first_round else self._draw(rng, "dtype", dtypes)
        if first_round:
            return Draft(name, rng.getrandbits(48), scale, opset, dtype)
        chained = rng.choice((0, 0, 0, 1, 1, 2)) if scale not in TIMED and self._followers else 0
        drawn = rng.choices(self._followers, cum_weights=self._follower_weights, k=2 * chained) if chained else []
        followers = (
            tuple(chain[1:]) or tuple(name for name in drawn if rng.random() < self._yield(f"recipe {name}"))[:chained]
        )
        open_dimensions = scale not in TIMED and rng.random() < 0.25 * self._yield("open")
        threads = 2 if rng.random() < (0.1 if scale in TIMED else 0.5) else 1
        return Draft(name, rng.getrandbits(48), scale, opset, dtype, followers, open_dimensions, threads)

    def record(self, draft: Draft, loaded: bool, known: bool) -> None:
        """`known` says that the model only showed again what an earlier one had."""
        features = {f"opset {draft.opset}": loaded, f"dtype {draft.dtype}": loaded}
        if draft.open_dimensions:
            features["open"] = loaded
        if not draft.followers:
            features[f"recipe {draft.recipe}"] = loaded and not known
        for feature, useful in features.items():
            self._add(f"tried {feature}")
            self._add(f"useful {feature}", useful)

    def charge(self, draft: Draft, cost_s: float) -> None:
        """Timed recipes share time and not turns, so that the many cheap kernels are each timed more often."""
        self._add("layers")
        self._add("layers_s", cost_s)
        relative = cost_s * self._counts["layers"] / self._counts["layers_s"]
        self._turns["layer"][draft.recipe] += self._stride(draft.recipe, "layer") * (min(max(relative, 0.25), 2) - 1)

    def revisit(self, operators: list[str]) -> None:
        """Operators that go wrong together in one way often do in another, and chance seldom pairs them again."""
        if len(operators) > 1:
            self._chains += [operators] * _CHAIN_REPEATS

    def reward(self, draft: Draft, operators: Iterable[str]) -> None:
        """Code that changed between two releases, for better or worse, is where further differences are."""
        for name in {draft.recipe, *operators}:
            self._add(f"leads {_queue(draft.scale)} {name}")
