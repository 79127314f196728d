"""Judges what a script prints. What varies between runs of the baseline is left out."""

import itertools
import re
from collections import Counter
from difflib import SequenceMatcher

from inferdiff import words
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.pair import Pair
from inferdiff.records.outputs import OutputDifference
from inferdiff.stats import tensors
from inferdiff.stats.tensors import Allowance
from inferdiff.store.tensors import read_outputs

_NAME = "printed"
# These can be equal in a few runs by luck.
_TIMES = re.compile(
    r"\b\d+(\.\d+)? ?([mµun]?s|secs?|(milli)?seconds)\b|\b\d{4}-\d\d-\d\d|\b(\d?\d:[0-5]\d|\d\d):[0-5]\d([.,]\d+)?"
)
_DECIMAL = re.compile(r"-?(?:\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+)(?![.\w])")
_CHANGEABLE = re.compile(r"[\w-]*\d[\w.-]*|/\S+")  # numbers, made-up names and paths
_SHOWN = 100


def _runs(record: Outputs) -> list[list[str]]:
    texts = (bytes(read_outputs(run)[_NAME]).decode() for run in record.runs)
    return [
        [" ".join(_TIMES.sub("<time>", line).split()) for line in text.splitlines() if line.strip()] for text in texts
    ]


def _pattern(line: str) -> str:
    """What stays of a line when its numbers and its made-up names change."""
    return _CHANGEABLE.sub("#", line)


def _varying_places(runs: list[list[str]]) -> dict[str, set[int]]:
    """By pattern, which of its changeable words differ between runs. Each run has to print it equally often."""
    printed: dict[str, list[list[list[str]]]] = {}
    for at, run in enumerate(runs):
        for line in run:
            printed.setdefault(_pattern(line), [[] for _ in runs])[at].append(_CHANGEABLE.findall(line))
    return {
        pattern: {
            place
            for twins in zip(*own, strict=True)
            for place, alike in enumerate(zip(*twins, strict=False))
            if len(set(alike)) > 1
        }
        for pattern, own in printed.items()
        if len(set(map(len, own))) == 1 and any(sorted(run) != sorted(own[0]) for run in own)
    }


def without_varying_words(baseline: list[list[str]], candidate: list[list[str]]) -> list[list[list[str]]]:
    """So that a time beside an answer does not hide the answer. The candidate adds to such a line's places."""
    theirs = _varying_places(candidate)
    places = {pattern: own | theirs.get(pattern, set()) for pattern, own in _varying_places(baseline).items()}

    def masked(line: str) -> str:
        own, count = places.get(_pattern(line), ()), itertools.count()
        return _CHANGEABLE.sub(lambda word: "<varies>" if next(count) in own else word[0], line)

    return [[list(map(masked, run)) for run in side] for side in (baseline, candidate)]


def _last_digit(number: str) -> float:
    mantissa, _, exponent = number.partition("e")
    decimals = len(mantissa.partition(".")[2])
    return float(f"1e{int(exponent or 0) - decimals}") if decimals > 2 else 0


def _agree(before: str, after: str, allowed: Allowance) -> bool:
    """Decimals have the tolerance of outputs, and a long one may also round its last digit the other way."""
    rule = allowed.rule(_NAME)
    rtol, atol = (allowed.rtol if rule.rtol is None else rule.rtol), (allowed.atol if rule.atol is None else rule.atol)
    numbers = zip(_DECIMAL.findall(before), _DECIMAL.findall(after), strict=False)
    return _DECIMAL.sub("#", before).replace(" ", "") == _DECIMAL.sub("#", after).replace(" ", "") and all(
        abs(float(a) - float(b)) <= atol + rtol * abs(float(a)) + min(_last_digit(a), _last_digit(b))
        for a, b in numbers
    )


def steady_lines(runs: list[list[str]]) -> tuple[list[str], list[str]]:
    """Those of the first run that every run printed, and the lines of any run that others lack."""
    common = Counter(runs[0])
    for run in runs[1:]:
        common &= Counter(run)
    varying = [line for run in runs for line in (Counter(run) - common).elements()]
    return [line for line in runs[0] if line in common and line not in varying], varying


def first_change(baseline: list[list[str]], run: list[str], allowed: Allowance) -> tuple[str | None, str | None] | None:
    """A line of the baseline and the candidate's in its place. One of them is None where the other has none."""
    steady, varying = steady_lines(baseline)
    if any([line for line in other if line in set(steady)] != steady for other in baseline):  # so does their order
        steady, run = sorted(steady), sorted(run)
    patterns, spare = set(map(_pattern, varying)), max(len(other) for other in baseline) - len(steady)
    for kind, start, end, own_start, own_end in SequenceMatcher(None, steady, run).get_opcodes():
        waiting = steady[start:end] * (kind != "equal")
        new = []
        for line in run[own_start:own_end] * (kind != "equal"):
            if waiting and _agree(waiting[0], line, allowed):
                del waiting[0]
            elif _pattern(line) not in patterns:
                new.append(line)
        if waiting or len(new) > spare:
            return next(itertools.zip_longest(waiting, new or run[own_start:own_end]))
        spare -= len(new)
    return None


def compare(pair: Pair) -> None:
    if not (records := pair.records(Outputs)):
        return
    allowed = tensors.allowance(pair.tolerance, *(record.in_effect for record in records))
    baseline, candidate = without_varying_words(*map(_runs, records))
    changes = [] if allowed.rule(_NAME).ignore else [first_change(baseline, run, allowed) for run in candidate]
    if change := next(filter(None, changes), None):
        before, after = (line and f"`{words.first_line(line, _SHOWN)}`" for line in change)
        what = f"{after} in place of {before}" if before and after else f"also {after}" if after else f"no {before}"
        difference = OutputDifference(_NAME, records[1].runs[0].threads, "values", f"has {what}")
        pair.add("outputs", "regressed", f"it prints {what}", outputs=[difference])
        return
    steady = len(steady_lines(baseline)[0]) * bool(changes)
    what = f"it prints the same {words.count(steady, 'line')}" if steady else "only its exit status was compared"
    left_out = len(baseline[0]) - steady
    pair.add(
        "outputs",
        "same",
        what
        + f"; {words.count(left_out, 'line')} that may vary {'were' if left_out > 1 else 'was'} left out"
        * bool(left_out),
    )
