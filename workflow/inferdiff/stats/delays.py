"""Tells a process's warm-up from delays that keep coming, which only a long round can count."""

import math
from itertools import accumulate
from statistics import median

from inferdiff.records.timing import Process

LEAST_S = 0.001  # a shorter delay is what any interrupt causes
_EARLY = 0.4  # of a process's calls. A delay that came by then would have come again if it were periodic.


def is_delay(sample_s: float, usual_s: float) -> bool:
    return sample_s > 2 * usual_s + LEAST_S


def _delayed_turns(process: Process) -> list[tuple[int, bool]]:
    """Each turn that holds a delay, and whether it came early."""
    usual_s = median(sample for turn in process.turns_s for sample in turn)
    calls = list(accumulate(map(len, process.turns_s), initial=1 + len(process.warm_up_s)))
    delayed = (at for at, turn in enumerate(process.turns_s) if is_delay(max(turn), usual_s))
    return [(at, calls[at + 1] <= _EARLY * calls[-1]) for at in delayed]


def may_come_again(process: Process) -> bool:
    """Whether it had one delay, too recently to tell."""
    return [is_early for _, is_early in _delayed_turns(process)] == [False]


def warm_up(process: Process, is_long: bool, shows_speed: bool) -> tuple[int, int]:
    """The first steady turn, and how many inferences the next process should run before its turns.

    Only a round that `is_long` shows that an early delay does not come again. A slower start needs many turns to
    be told from a slow moment of the machine, and only then it `shows_speed`.
    """
    turns = [median(turn) for turn in process.turns_s]
    usual_s = median(turns[len(turns) * 3 // 4 :])
    first = next((at for at in range(len(turns)) if median(turns[at : at + 3]) <= 1.15 * usual_s), 0) * shows_speed
    delayed = _delayed_turns(process) if is_long else []
    has_one_off = bool(delayed) and delayed[-1][1]
    if has_one_off or first > 1:
        first = max(first, delayed[-1][0] + 1) if has_one_off else first
        seen = len(process.warm_up_s) + sum(len(turn) + 1 for turn in process.turns_s[:first])
    else:
        early = process.warm_up_s
        seen = next((at for at, sample in enumerate(early) if sample <= 1.15 * usual_s), len(early))
        seen = max([seen, *(at + 1 for at, sample in enumerate(early) if is_delay(sample, usual_s))])
    return first, math.ceil(1.2 * seen) + 1 if seen > 1 else 1


def reach(samples: list[list[float]], share: float) -> int:
    """The inferences that a round needs to meet two delays, where delays take over that share of the time.

    `samples` has the steady ones of each process. One that ended before the first delay came says nothing.
    """
    usual = [median(own) for own in samples]
    found = [[at for at, one in enumerate(own) if is_delay(one, mid)] for own, mid in zip(samples, usual, strict=True)]
    first = next((places[0] for places in found if places), None)
    if first is None:
        return 0
    long = [entry for entry in zip(samples, usual, found, strict=True) if len(entry[0]) > first]
    excess_s = sum(own[at] - usual_s for own, usual_s, places in long for at in places)
    if excess_s <= share * sum(sum(own) for own, _, _ in long):
        return 0
    spacing = sum(len(own) for own, _, _ in long) / sum(len(places) for *_, places in long)
    return max(math.ceil(2 * min(spacing, len(samples[0]))), first + 1)
