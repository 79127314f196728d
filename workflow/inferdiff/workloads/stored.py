"""Whether a model's inputs are stored already. Planning asks, so this imports no NumPy."""

from pathlib import Path

from inferdiff import checksums
from inferdiff.files import read_if_whole
from inferdiff.records.model import Model, PreparedModel


def is_prepared(record: str, model: Model) -> bool:
    stored, folder = read_if_whole(Path(record), PreparedModel), Path(record).parent
    return bool(stored and stored.model == model and checksums.is_sealed(folder) and not checksums.is_damaged(folder))
