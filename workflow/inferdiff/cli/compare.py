"""`compare`: a config written from the command line."""

import argparse
import os
import re
from pathlib import Path
from typing import Any, get_args

from inferdiff.cli import run, workflow
from inferdiff.config.schema import Builtin
from inferdiff.errors import UserError, suggestion
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.host import processes
from inferdiff.models.inputs import ANY_NAME
from inferdiff.records.settings import Sources

_FIND = "import importlib.util, sys; print(*[name for name in sys.argv[1:] if importlib.util.find_spec(name)])"


def framework_name(word: str) -> str:
    name = re.sub(r"[ _-]", "", word.lower())
    name = next(
        (key for key, known in FRAMEWORKS.items() if name in (known.module, known.package.replace("-", ""))),
        name,
    )
    if name not in FRAMEWORKS:
        raise UserError(f"`{word}` is no framework that inferdiff knows. {suggestion(word, FRAMEWORKS)}")
    return name


def _framework_of(python: str, named: list[str]) -> str:
    if not (Path(python).is_file() and os.access(python, os.X_OK)):
        raise UserError(
            f"`{python}` is neither FRAMEWORK==VERSION, such as onnxruntime==1.19, nor the path of a Python."
        )
    modules = {known.module: name for name, known in FRAMEWORKS.items()}
    found = [
        modules[word]
        for word in processes.run([python, "-B", "-I", "-c", _FIND, *modules]).stdout.split()
        if word in modules
    ]
    choices = [name for name in found if name in named] or found
    if len(choices) != 1:
        raise UserError(f"{python} has {', '.join(found) or 'no framework'}. Say which to use: FRAMEWORK=={python}.")
    return choices[0]


def release(framework: str, version: str) -> str:
    """`latest` means today's here, while in a config its lock freezes it."""
    if version.lower() != "latest":
        return version
    from inferdiff.envs import releases

    return releases.short(releases.find(FRAMEWORKS[framework].package, "latest", framework))


def _frameworks(words: list[str]) -> dict[str, list[Any]]:
    parsed = [re.fullmatch(r"([A-Za-z][\w -]*)==?(.+)", word) for word in words]
    named = [framework_name(match[1]) for match in parsed if match]
    frameworks: dict[str, list[Any]] = {}
    framework = None
    for word, match in zip(words, parsed, strict=True):
        if match:
            framework, word = framework_name(match[1]), match[2]
        elif not (framework and re.fullmatch(r"latest|v?[0-9.]+", word)):  # a bare version continues the one before
            word = os.path.expanduser(word)
            framework = _framework_of(word, named)
            word = word if "/" in word else f"./{word}"
        frameworks.setdefault(framework, []).append({"python": word} if "/" in word else release(framework, word))
    return frameworks


def model_entry(options: argparse.Namespace, known: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
    """`known` is the config's entry of that name, if there is one."""
    name = options.model
    if known is not None:
        entry = known
    elif name in get_args(Builtin) and not Path(name).exists():
        entry = {"builtin": name}
    else:
        name, entry = Path(name).stem, {"path": name}
    if options.weights:
        entry["weights"] = options.weights
    inputs = entry.setdefault("inputs", {})
    for value in options.shape:
        which, _, sizes = value.rpartition("=")
        inputs.setdefault(which or ANY_NAME, {})["shape"] = [
            size for size in re.split(r"[,x×\s]+", sizes.strip("[]() ")) if size
        ]
    for value in options.input:
        which, _, file = ("", "", value) if Path(value).exists() or "=" not in value else value.partition("=")
        inputs.setdefault(which or ANY_NAME, {})["file"] = file
    return name, entry


def compare(options: argparse.Namespace) -> int:
    name, entry = model_entry(options)
    config = {
        "frameworks": _frameworks(options.versions),
        "models": {name: entry},
        "targets": options.target or ["cpu"],
        "threads": options.threads or 1,
    }
    given = Sources([str(workflow.write_config("compare", config))])
    run.call(given, [])
    return run.finish(given)
