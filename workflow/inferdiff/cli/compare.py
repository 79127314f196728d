"""`compare`: a config written from the command line."""

import argparse
import os
import re
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlsplit

from inferdiff import secrets, words
from inferdiff.cli import run
from inferdiff.config.schema import Builtin
from inferdiff.config.text import NO_RANGES
from inferdiff.engine import launcher
from inferdiff.envs import own_packages
from inferdiff.errors import UserError, suggestion
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.records.names import on_cuda
from inferdiff.records.settings import Sources
from inferdiff.system import processes
from inferdiff.workloads import formats, program
from inferdiff.workloads.inputs import ANY_NAME

_FIND = "import importlib.util, sys; print(*[name for name in sys.argv[1:] if importlib.util.find_spec(name)])"


def framework_name(word: str) -> str:
    name = re.sub(r"[ _-]", "", word.lower())
    name = next(
        (key for key, known in FRAMEWORKS.items() if name in (known.module, known.package.replace("-", ""))),
        name,
    )
    if name.removesuffix("gpu") in FRAMEWORKS.keys() - {name}:
        raise UserError(f"`{word}` is a package. Write `{name.removesuffix('gpu')}`, and add `--target cuda`.")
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


def _release(framework: str, version: str, index: str | None = None, cuda: bool = False) -> str:
    """`latest` means today's here, while in a config its lock freezes it."""
    if version.lower() != "latest":
        return version
    from inferdiff.envs import releases

    found = releases.find(FRAMEWORKS[framework].package_for(cuda and bool(index)), "latest", framework, index)
    return str(found) if index else releases.short(found)


def _version_entry(framework: str, word: str, cuda: bool) -> str | dict[str, str]:
    """A release, VERSION@URL for one from another index, or the path of a wheel or of a Python."""
    if from_index := re.fullmatch(r"([\w.+]+)@(\w+://.+)", word):
        version, index = from_index[1], secrets.hide_urls(from_index[2])
        name = f"{version} from {urlsplit(index).hostname or 'a folder'}"
        return {"name": name, "version": _release(framework, version, index, cuda), "index": index}
    if own_packages.is_file(word):
        return {"requirements": word}
    if word.lower().endswith(".whl"):
        return {"wheel": os.path.expanduser(word)}
    return {"python": word} if os.path.dirname(word) else _release(framework, word)


def frameworks_of(typed: list[str], targets: list[str] | None = None) -> dict[str, list[Any]]:
    for word in typed:
        if re.match(r"[A-Za-z][\w -]*([<>]|[~!]=)", word):
            raise UserError(f"`{word}` {NO_RANGES.partition(', as in')[0]}, as in NAME==1.16 NAME==latest.")
    parsed = [re.fullmatch(r"([A-Za-z][\w -]*)==?(.+)", word) for word in typed]
    named = [framework_name(match[1]) for match in parsed if match]
    frameworks: dict[str, list[Any]] = {}
    framework, only_cuda = None, all(on_cuda(target.lower()) for target in targets or ["cpu"])
    for word, match in zip(typed, parsed, strict=True):
        if match:
            framework, word = framework_name(match[1]), match[2]
        elif not (
            framework and re.fullmatch(r"(latest|v?[0-9.,]+)|[\w.+]+@\w+://.+|.+\.(whl|txt|in|lock|toml)", word)
        ):  # a bare version continues the one before
            word = os.path.expanduser(word)
            framework = _framework_of(word, named)
            word = word if os.path.dirname(word) else f"./{word}"
        frameworks.setdefault(framework, []).append(_version_entry(framework, word, only_cuda))
    return frameworks


def _by_input(values: list[str], flag: str, advice: str) -> dict[str, str]:
    """Splits each [NAME=]VALUE."""
    found: dict[str, str] = {}
    for value in values:
        name, _, rest = ("", "", value) if Path(value).exists() or "=" not in value else value.partition("=")
        if (name or ANY_NAME) in found:
            which = f"for `{name}`" if name else "without an input's name"
            raise UserError(f"{flag} is given twice {which}. Give it once for each input, as NAME=VALUE. {advice}")
        found[name or ANY_NAME] = rest
    return found


def _name_of(path: str) -> str:
    """A function goes by its own name, and a file by its stem."""
    address = program.ADDRESS.fullmatch(path)
    return (address and address[2]) or Path(address[1] if address else path).stem


def model_entry(options: argparse.Namespace, known: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
    """`known` is the config's entry of that name, if there is one."""
    name = options.model
    if known is not None:
        entry = known
    elif name in get_args(Builtin) and not Path(name).exists():
        entry = {"builtin": name}
    else:
        name, entry = _name_of(name), {"path": name}
    for file in options.with_requirements:
        if not own_packages.is_file(file):
            endings = words.listed(own_packages.FILE_ENDINGS, last="or")
            raise UserError(f"--with-requirements: {file} does not end in {endings}. Rename it.")
    if packages := [*options.with_requirements, *map(secrets.hide_urls, options.packages)]:
        entry["requirements"] = [*(entry.get("requirements") or []), *packages]
    if options.weights:
        entry["weights"] = options.weights
    if options.samples:
        entry["samples"] = options.samples
    inputs = entry.setdefault("inputs", {})
    for which, sizes in _by_input(options.shape, "--shape", "For more shapes, give `max_shape` in a config.").items():
        inputs.setdefault(which, {})["shape"] = [size for size in re.split(r"[,x×\s]+", sizes.strip("[]() ")) if size]
    for which, given in _by_input(options.input, "--input", "To run several files, pass them as --samples.").items():
        is_number = re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", given) and not Path(given).exists()
        inputs.setdefault(which, {})["value" if is_number else "file"] = given
    return name, entry


def flag_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The config keys that `--probes`, `--budget`, `--seed` and `--concurrency` stand for."""
    settings: dict[str, Any] = {}
    if options.probes is not None:
        settings["probes"] = options.probes.replace(",", " ").split()
    if options.budget is not None:
        settings["timing"] = {"budget_s": options.budget}
    settings |= {key: getattr(options, key) for key in ("seed", "concurrency") if getattr(options, key) is not None}
    return settings


def overrides(options: argparse.Namespace) -> dict[str, Any]:
    """What `--config` gave. It may hold secrets, so it never goes into the config file that we write."""
    return run.sources(argparse.Namespace(config=options.config, configfile=None)).overrides


def _is_model(word: str) -> bool:
    return bool(Path(word).suffix.lower() in formats.SUFFIXES or program.ADDRESS.fullmatch(word)) and "==" not in word


def _variants(paths: list[str], parent: str) -> dict[str, dict[str, Any]]:
    """Each is named after its file, or after its whole path where two files have one name."""
    variants: dict[str, dict[str, Any]] = {}
    for path in paths:
        name = next((name for name in (_name_of(path), path) if name != parent and name not in variants), None)
        if name is None:
            raise UserError(f"{path} is given twice. Remove one.")
        variants[name] = {"path": path, "variant_of": parent}
    return variants


def sources(options: argparse.Namespace) -> Sources:
    """Writes the config that the command line stands for."""
    name, entry = model_entry(options)
    versions = [word for word in options.versions if not _is_model(word)]
    if not versions:
        raise UserError("No version is named. Add one or more, as in onnxruntime==1.19.")
    config = {
        "frameworks": frameworks_of(versions, options.target),
        "models": {name: entry} | _variants([word for word in options.versions if _is_model(word)], name),
        "targets": options.target or ["cpu"],
        "threads": options.threads or 1,
    }
    return Sources([str(launcher.write_config("compare", config | flag_settings(options)))], overrides(options))


def compare(options: argparse.Namespace) -> int:
    with run.failure_withdraws([str(launcher.config_path("compare"))]):
        return run.to_verdict(sources(options), [])
