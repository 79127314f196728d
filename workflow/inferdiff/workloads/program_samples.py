"""A function's samples: lines of text, records, arrays, or else the paths of files."""

import csv
import glob
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from inferdiff.config import text
from inferdiff.errors import UserError
from inferdiff.workloads.formats import check_file
from inferdiff.workloads.samples import natural_order

_DELIMITERS = ",;\t"


class Sample(NamedTuple):
    label: str
    kind: Literal["line", "record", "arrays", "path"]
    value: Any


def find(patterns: list[str], where: str) -> list[str]:
    """Hidden files are passed over. In a folder, so are notes that lie beside files of other kinds."""
    found = []
    for pattern in map(os.path.expanduser, patterns):
        searched = os.path.join(glob.escape(pattern), "**") if os.path.isdir(pattern) else pattern
        files = [pattern] if os.path.isfile(pattern) else filter(os.path.isfile, glob.glob(searched, recursive=True))
        files = sorted(map(os.path.normpath, files), key=natural_order)
        if os.path.isdir(pattern):
            files = [file for file in files if Path(file).suffix.lower() not in (".txt", ".md", ".db")] or files
        if not files:
            raise UserError(f"{where}: {pattern} matches no file. Relative paths start at the working directory.")
        found += files
    return list(dict.fromkeys(found))


def _lines(path: str, where: str) -> Iterator[tuple[int, str]]:
    """Those that are not empty, with their numbers."""
    lines = io.StringIO(text.decode(Path(path).read_bytes(), f"{where}: {path}"), newline=None)
    return ((number, line.strip()) for number, line in enumerate(lines, 1) if line.strip())


def _json_records(path: str, where: str) -> Iterator[tuple[int, Any]]:
    for number, line in _lines(path, where):
        try:
            yield number, json.loads(line)
        except json.JSONDecodeError as error:
            raise UserError(
                f"{where}: {path}: line {number} is not JSON ({error.msg}). Put one value on each line."
            ) from None


def _table_records(path: str, where: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The first row names the columns. It also tells the delimiter, since a spreadsheet's depends on its language."""
    stream = io.StringIO(text.decode(Path(path).read_bytes(), f"{where}: {path}"), newline="")
    first = next((line for line in stream if line.strip(_DELIMITERS + " \r\n")), "")
    is_announced = first.lower().startswith("sep=")  # as Excel reads it
    delimiter = (
        first[4]
        if is_announced
        else max(_DELIMITERS, key=lambda one: len(next(csv.reader([first], delimiter=one), [])))
    )
    stream.seek(0)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    names: list[str] = []
    try:
        for row in ([cell.strip() for cell in row] for row in reader):
            if not any(row) or (is_announced and not names and row[0].lower() == "sep="):
                continue
            if not names:
                names = row[: max(at for at, name in enumerate(row) if name) + 1]
                if len(set(names)) < len(names):
                    raise UserError(f"{where}: {path}: line {reader.line_num} names a column twice. Rename one.")
            elif any(row[len(names) :]):
                raise UserError(
                    f"{where}: {path}: line {reader.line_num} has more cells than the first row has names "
                    f"({', '.join(names)}). Start with the names of the columns, and quote a cell that holds a "
                    f"{delimiter!r}."
                )
            else:
                yield reader.line_num, dict(zip(names, row + [""] * len(names), strict=False))
    except csv.Error as error:
        raise UserError(f"{where}: {path}: line {reader.line_num} is not CSV ({error}). Check its quotes.") from None


def _of_file(path: str, where: str) -> Iterator[Sample]:
    check_file(path, where, empty=None)
    match Path(path).suffix.lower():
        case ".txt":
            yield from (Sample(f"{path}:{number}", "line", line) for number, line in _lines(path, where))
        case ".jsonl" | ".csv" as suffix:
            records = (_json_records if suffix == ".jsonl" else _table_records)(path, where)
            yield from (Sample(f"{path}:{number}", "record", record) for number, record in records)
        case ".npy" | ".npz":
            from inferdiff.workloads import input_files

            input_files.check_arrays(path, where)
            yield Sample(path, "arrays", path)
        case _:
            yield Sample(path, "path", path)


def read(files: list[str], where: str) -> list[Sample]:
    samples = [sample for path in files for sample in _of_file(path, where)]
    if files and not samples:
        raise UserError(f"{where}: {files[0]} holds no sample. Add one; in a .csv, below the names of the columns.")
    return samples
