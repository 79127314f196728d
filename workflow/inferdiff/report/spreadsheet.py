"""measurements.csv: one row for each case."""

from inferdiff.judge.table import table
from inferdiff.records.finding import Findings


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if risky else cell


def csv(findings: Findings) -> str:
    frame = table(findings.cases)
    for column in ("model", "version", "imported_version", "device", "message"):
        frame[column] = frame[column].map(_inert)
    return frame.to_csv(index=False, lineterminator="\r\n")  # with which a lone CR in a cell is quoted too
