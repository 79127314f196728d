from .description import OpenFiles


def describe(side):
    """It has no figure of its own in a case."""


def compare(pair):
    if records := pair.records(OpenFiles):
        before, after = (record.count for record in records)
        verdict = "regressed" if after > before else "same"
        pair.add("open_files", verdict, f"it holds {after - before} more open files", ratio=after / before)
