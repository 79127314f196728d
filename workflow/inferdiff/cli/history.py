"""`history`: the runs so far, and the steps in them."""

import argparse

import msgspec

from inferdiff import locations, words
from inferdiff.history import points

_SHOWN_RUNS = 10


def history(options: argparse.Namespace) -> int:
    runs = points.read()
    if not runs:
        empty = f"{locations.HISTORY}/ has no run yet. Each `inferdiff run` that compares two versions adds one."
        print('{"runs": [], "steps": []}' if options.json else empty)
        return 0
    from inferdiff.history import tables

    found = tables.History(runs)
    if options.json:
        print(msgspec.json.encode({"runs": runs, "steps": found.steps}).decode())
        return 0
    for line in found.lines(_SHOWN_RUNS):
        print(f"{line.title}: the last {len(line.table)} of {words.count(len(line.ratios), 'run')}")
        print(line.table.to_string(index=False), end="\n\n")
    print("\n".join(map(tables.sentence, found.steps)) or "Nothing has stepped or drifted past its tolerance.")
    return 0
