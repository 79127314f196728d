"""Finds the optimiser pass whose absence removes a fault."""

import time
from collections.abc import Callable

from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.launch import Launch
from inferdiff.probes.process import ProbeError, ProbeProcess

_SEARCH_S = 120


def applied(launch: Launch) -> list[str]:
    """The passes that change this model."""
    if FRAMEWORKS[launch.subject.framework].pass_switch is None:
        return []
    try:
        with ProbeProcess(launch, fork=True) as probe:
            probe.ready()
            return list(probe.call("passes"))
    except ProbeError:
        return []


def to_blame(
    names: list[str], cures: Callable[[list[str]], bool], still_applied: Callable[[str], list[str]]
) -> list[str]:
    """One pass if one is enough, or else a few. `cures` says whether the fault is gone without some passes.

    Turning off a pass that only prepares the ground for the faulty one is a cure as well. It also keeps the
    faulty one from applying, so the pass that leaves the most others in place is chosen.
    """
    if not (names and cures(names)):
        return []
    deadline = time.monotonic() + _SEARCH_S
    alone = [name for name in names if time.monotonic() < deadline and cures([name])]
    if alone:
        return (
            [max(reversed(alone), key=lambda name: len(set(still_applied(name)) & set(alone)))] if alone[1:] else alone
        )
    needed = names
    for name in names:
        rest = [other for other in needed if other != name]
        if time.monotonic() < deadline and rest and cures(rest):
            needed = rest
    return needed
