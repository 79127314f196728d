"""The user's own function or script, as a workload."""

import ast
import json
import os
import re
import tomllib
from pathlib import Path

from msgspec import structs

from inferdiff import secrets
from inferdiff.config.schema import ModelEntry
from inferdiff.errors import UserError, suggestion
from inferdiff.files import digest, hashes, write_text
from inferdiff.records.model import Model
from inferdiff.workloads import program_samples, reads
from inferdiff.workloads.samples import MOST_STORED

ADDRESS = re.compile(r"(.+\.py)(?::(.*))?", re.IGNORECASE | re.DOTALL)
_FOR_MODEL_FILES = ("weights", "inputs", "carry", "steps", "batches", "options")
_METADATA = re.compile(r"^# /// script\s*$((?:\s^#(?: .*|\r?)$)+?)\s^# ///\s*$", re.MULTILINE)  # PEP 723


def _check_function(path: str, name: str, where: str) -> None:
    """A name that the file never binds is refused at once. Whatever else is wrong shows when it is imported."""
    try:
        tree = ast.parse(Path(path).read_bytes())
    except (SyntaxError, ValueError):  # Its own Python may be a newer one.
        return
    functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    bound = {getattr(node, field, None) for node in ast.walk(tree) for field in ("name", "id", "asname")}
    if not all(map(str.isidentifier, name.split("."))) or bound.isdisjoint([name.split(".")[0], "*", "__getattr__"]):
        hint = suggestion(name, functions) if functions else f"To run it as a script, give `{path}` alone."
        raise UserError(f"{where}: {path} has no function `{name}`. {hint}")


def _add_metadata(model: Model, where: str) -> None:
    block = _METADATA.search(Path(model.path).read_text(encoding="utf-8-sig", errors="replace"))
    try:
        metadata = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])) if block else {}
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{where}: the `# /// script` block of {model.path} is not TOML ({error}). Correct it."
        ) from None
    listed, python = metadata.get("dependencies", []), metadata.get("requires-python", "")
    if not (isinstance(listed, list) and all(isinstance(one, str) for one in [*listed, python])):
        raise UserError(f'{where}: in {model.path}, write `dependencies = ["NAME"]` and `requires-python = ">=3.11"`.')
    model.requirements, model.requires_python = list(map(secrets.hide_urls, listed)), python or None


def check_address(typed: str, where: str) -> tuple[str, str | None]:
    """Returns its file, and its function if it has one."""
    address = ADDRESS.fullmatch(typed)
    assert address is not None
    path, function = os.path.expanduser(address[1]), address[2]
    if not os.path.isfile(path):
        raise UserError(f"{where}.path: {path}: no such file. Relative paths start at the working directory.")
    if function is not None:
        _check_function(path, function, f"{where}.path")
    return path, function


def describe(entry: ModelEntry, where: str, dry_run: bool, seed: int, home: str | None) -> Model:
    path, function = check_address(entry.path or "", where)
    if key := next((key for key in _FOR_MODEL_FILES if getattr(entry, key)), None):
        raise UserError(f"{where}.{key}: is for a model's file, and a program decides this itself. Remove the key.")
    if function is None and entry.samples:
        raise UserError(f"{where}.samples: a script gets none. Name a function that takes one, as in {path}:FUNCTION.")
    model = Model(format="script" if function is None else "function", hash="", path=path, function=function, seed=seed)
    model.home = home
    _add_metadata(model, f"{where}.path")
    model.sample_files = program_samples.find(entry.samples, f"{where}.samples")
    model.samples = [sample.label for sample in program_samples.read(model.sample_files, f"{where}.samples")]
    count = min(len(model.samples), MOST_STORED)
    model.stored = [place * len(model.samples) // count for place in range(count)]
    files, model.content = hashes([path, *model.sample_files])
    model.reads = reads.current(digest(path, function, model.sample_files, files, seed, home), dry_run)
    return structs.replace(model, hash=digest(model.reads, length=16))


def write_samples(model: Model, path: Path) -> None:
    samples = [(sample.kind, sample.value) for sample in program_samples.read(model.sample_files, "samples")]
    write_text(path, json.dumps({"samples": samples, "stored": model.stored}))
