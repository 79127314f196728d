"""Plants each kind of wrong output in each kind of model, and runs the same models on neighbouring real releases.

Usage: python benchmarks/faults.py [FAULT...]
"""

import sys
import tempfile
from collections import Counter
from itertools import pairwise

import setting  # noqa: F401

from support import fault_matrix, shipped_models
from support.output_faults import FAULTS, HARMLESS
from support.workdir import Workdir

RELEASES = {
    "onnxruntime": ["1.18", "1.19", "1.20", "1.21", "1.22", "1.23"],
    "opencv": ["4.10", "4.11", "4.12", "4.13"],
    "openvino": ["2024.6", "2025.0", "2025.1", "2025.2"],
}
MARKS = {"failed": "caught", "inconclusive": "OPEN"}


def row(title, cells):
    print(f"{title:28}" + "".join(f"{cell:>11}" for cell in cells), flush=True)


def sound(work, models):
    """Returns the alarms, and each model's noise floor: three times what real releases differ by, or its tolerance."""
    floors, alarms = {model: fault_matrix.TOLERANCES.get(model, 1e-3) for model in models}, []
    for framework, releases in RELEASES.items():
        work.update(frameworks={framework: releases}).inferdiff("run", expect=(0, 1, 3))
        found = {
            (one["model"], one["baseline"], one["candidate"]): one
            for one in work.report["findings"]
            if one["aspect"] == "outputs"
        }
        for pair in pairwise(releases):
            own = [found.get((model, *pair)) for model in models]
            row(f"{framework} {' → '.join(pair)}", [one["verdict"][:10] if one else "-" for one in own])
            alarms += [one["summary"] for one in own if one and one["verdict"] not in ("same", "improved")]
            for one in (one for one in own if one and one["verdict"] == "same"):
                steady = (output for output in one["outputs"] if not output["chance"] and output["allowed_error"])
                errors = [3 * (output["max_relative_error"] or 0) for output in steady]
                floors[one["model"]] = max([floors[one["model"]], *errors])
    return alarms, floors


def main():
    with tempfile.TemporaryDirectory() as folder:
        models = shipped_models.entries()
        work = Workdir(folder).configure(models=models, probes=["outputs"])
        row("", models)
        problems, floors = sound(work, models)
        row("noise floor", [f"{floor:.1%}" for floor in floors.values()])
        harmless = fault_matrix.plant(work, HARMLESS).values()
        row(HARMLESS, ["rounding" if "by rounding" in reason else answer for answer, reason, _ in harmless])
        problems += [reason for answer, reason, _ in harmless if answer != "passed"]
        counts = Counter()
        for fault in sys.argv[1:] or FAULTS:
            cells = []
            for model, (answer, reason, size) in fault_matrix.plant(work, fault).items():
                cells.append(MARKS.get(answer) or ("MISSED" if size > floors[model] else "below" if size else "-"))
                if cells[-1].isupper() or (answer == "failed" and not size):
                    problems.append(f"{reason} The fault's size was {size:.3g}.")
            row(fault, cells)
            counts.update(cells)
    print("\n`below` is a fault under the noise floor, and `-` one that changes nothing or a model that does not run.")
    print(", ".join(f"{count} {mark}" for mark, count in counts.items()), *problems, sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
