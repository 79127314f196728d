"""`merge`: one report and one exit code from the runs of several machines."""

import argparse

from inferdiff.errors import UserError
from inferdiff.merge import combined, machines, report
from inferdiff.store import runs
from inferdiff.system import OS


def merge(options: argparse.Namespace) -> int:
    folder = runs.merged_folder()
    try:
        found = machines.read(options.folders)
    except UserError as error:  # An earlier report must not stand for this merge.
        runs.withdraw(folder, None, str(error))
        raise
    runs.withdraw(folder, None)
    merged = combined.of(found, OS.join(["inferdiff", "merge", *options.folders]))
    print(report.write(merged, folder))
    print(f"Report: {(folder / 'report.html').absolute()}")
    return merged.exit_code
