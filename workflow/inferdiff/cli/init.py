"""`init`: a config for the models and the lock that a folder has."""

import argparse
import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from inferdiff import locations, words
from inferdiff.config.schema import ModelEntry
from inferdiff.errors import UserError
from inferdiff.files import write_text
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.pr import project
from inferdiff.workloads import formats
from inferdiff.workloads.describe import describe
from inferdiff.workloads.feeding import Given

_MOST_MODELS = 20
_PASSED_OVER = ("node_modules", "site-packages", "reproducers", "__pycache__")
_IGNORED = "/.inferdiff/\n/.snakemake/\n/results/*\n!/results/history/\n/reports/\n/reproducers/\n"
_SIGNS = {".xml": b"<net ", ".cfg": b"[net]"}  # Most files with these endings are no models.


def _is_model(path: Path) -> bool:
    if path.suffix.lower() not in formats.SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        return _SIGNS.get(path.suffix.lower(), b"") in file.read(4096)


def _model_files() -> Iterator[Path]:
    for parent, folders, names in os.walk("."):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in folders
        is_ours = Path(parent) == locations.RESULTS and "jobs" in folders
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _PASSED_OVER)
        folders[:] = [] if is_environment or is_ours else folders
        yield from filter(_is_model, (Path(parent, name) for name in sorted(names)))


def _quoted(word: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][\w./-]*", word) and word.lower() not in ("null", "true", "false")
    return word if is_plain else json.dumps(word, ensure_ascii=False)


def _lines_of_models(present: list[str]) -> tuple[list[str], list[str]]:
    """And the frameworks that run them. One that cannot run as it is, is written as a comment with the reason."""
    files, lines, frameworks = list(_model_files()), [], list[str]()
    for path in files:
        name = path.stem if sum(one.stem == path.stem for one in files) == 1 else str(path)
        try:
            model = describe(ModelEntry(path=str(path)), f"models.{name}", True, Given())
            why = model.unreadable or model.needs_hint or (len(frameworks) >= _MOST_MODELS and "one of many")
        except UserError as error:
            why = str(error)
        if why:
            lines.append(f"  # {_quoted(name)}: {_quoted(str(path))} # {words.first_line(why, 300)}")
            continue
        reader = project.reader(model.format, present)
        frameworks.append(reader)
        lines.append(f"  {_quoted(name)}: {{path: {_quoted(str(path))}, frameworks: [{reader}]}}")
    return lines, list(dict.fromkeys(frameworks))


def _config(starter: str) -> tuple[str, str]:
    """And what was found."""
    lock, present = None, []
    with contextlib.suppress(UserError):  # `pr` says what is wrong with it
        lock = project.lock_in(Path())
        present = project.frameworks(lock) if lock else []
    models, frameworks = _lines_of_models(present)
    if not (models or present):
        return starter, "It names an example, as the folder has no model."
    count = sum(not line.startswith("  #") for line in models)
    if not count:
        frameworks = present[:1] or project.LIKELIEST[:1]
        models.append("  example: {builtin: prelu} # replace it with yours")
    versions = []
    for name in frameworks:
        own = project.entry("production", lock) if lock and name in present else None
        first = "{" + ", ".join(f"{key}: {_quoted(value)}" for key, value in own.items()) + "}" if own else None
        versions.append(f"  {name}: [{first or FRAMEWORKS[name].stand_by}, latest]")
    head = "frameworks: # first what you run today, then what to try. `inferdiff pr` needs none of this"
    more = "  # search: {path: app/search.py:top5, samples: queries.txt} # a function of yours"
    body = "\n".join([head, *versions, "", "models:", *models, more, "", ""])
    text = starter[: starter.index("frameworks:")] + body + starter[starter.index("targets:") :]
    return text, f"It names {words.count(count, 'model')}" + (f", and {lock} as the baseline." if present else ".")


def init(options: argparse.Namespace) -> int:
    path = Path(options.folder, "config.yaml")
    if path.exists():
        raise UserError(f"{path}: is there already, and stays as it is. Edit it, or choose another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(path.parent):
        text, found = _config((locations.SHIPPED / "config" / "starter.yaml").read_text(encoding="utf-8"))
    write_text(path, text)
    if not path.with_name(".gitignore").exists():
        write_text(path.with_name(".gitignore"), _IGNORED)
    print(f"Wrote {path}. {found} Check it, then run `inferdiff run` or `inferdiff pr` there.")
    return 0
