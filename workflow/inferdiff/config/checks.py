"""Checks what the schema alone cannot, and brings names and numbers into their one spelling."""

import re
from collections.abc import Callable
from itertools import pairwise

from inferdiff import words
from inferdiff.config.schema import Config, InputEntry, ModelEntry, VersionEntry
from inferdiff.config.text import NO_RANGES
from inferdiff.errors import UserError, suggestion
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.records.names import Options

_FIRST_YEAR = 2000  # from here on, a release's first number is a year


def check(config: Config, locate: Callable[..., str], warnings: list[str]) -> None:
    """`locate` gives the file and the path of some keys, for a message."""
    for key, example in (("frameworks", "onnxruntime: [1.16, 1.19]"), ("models", "mine: {path: model.onnx}")):
        if not (getattr(config, key) or (key == "models" and config.hunt)):
            raise UserError(f"{locate(key)}: is empty. Add a line such as `{example}`.")
    for key in ("targets", "probes"):
        if getattr(config, key) == []:
            raise UserError(f"{locate(key)}: is empty. Name one, or remove the key.")
    for framework, entries in config.frameworks.items():
        where = locate("frameworks", framework)
        if not entries:
            raise UserError(f"{where}: lists no version. Add one, or remove the framework.")
        for index, entry in enumerate(entries):
            _check_version(framework, entry, where)
            entry.options = FRAMEWORKS[framework].check_options(entry.options, f"{where}[{index}].options")
            if entry.name in (earlier.name for earlier in entries[:index]):
                raise UserError(f"{where}: `{entry.name}` is listed twice. Remove one, or give it a `name`.")
        _check_split_numbers(entries, where)
        if config.is_downgrade(framework):
            warnings.append(
                f"{where}: the versions are not listed oldest first. {entries[0].name} is the baseline, so the "
                "findings describe a downgrade. To judge an upgrade, put the older release first."
            )
    for name, model in config.models.items():
        _check_model(model, locate("models", name))
        model.options = _checked_options(model.options, locate("models", name, "options"))
        _check_variant(name, config.models, locate("models", name, "variant_of"))
    config.options = _checked_options(config.options, locate("options"))
    if config.cuda.arch and not re.fullmatch(r"\d{1,2}\.\d", config.cuda.arch):
        raise UserError(f"{locate('cuda', 'arch')}: expected a compute capability such as 8.6.")


def _checked_options(options: dict[str, Options], where: str) -> dict[str, Options]:
    return {name: FRAMEWORKS[name].check_options(given, f"{where}.{name}") for name, given in options.items()}


def release_number(version: str) -> str | None:
    """`v4.8.0` and `==4.8.0` are 4.8.0."""
    number = version.strip().lower().lstrip("=").removeprefix("v")
    return number if re.fullmatch(r"latest|[0-9]+(\.[0-9]+){0,3}", number) else None


def _check_split_numbers(entries: list[VersionEntry], where: str) -> None:
    """YAML reads [1,18] as two versions. Whole numbers that are neighbours, or years, may be meant that way."""
    for first, second in pairwise(entry.version or "" for entry in entries):
        if first.isdecimal() and second.isdecimal():
            low, high = sorted((int(first), int(second)))
            if high - low > 1 and low < _FIRST_YEAR:
                raise UserError(
                    f"{where}: `{first},{second}` is read as the two versions {first} and {second}. A release "
                    f"number takes a point: write {first}.{second}."
                )


def _not_a_release(version: str) -> str:
    if re.match(r"\s*([<>~^]|!=)", version):
        return NO_RANGES
    if re.fullmatch(r"\d+(,\d+)+", version.strip()):
        return f"has a comma. A release number takes a point: write {version.replace(',', '.')}."
    return (
        "is not a release number. Write one such as 1.19, a list such as [1.18, 1.19], `latest`, or "
        "{python: PATH} for a Python of yours."
    )


def _check_version(framework: str, entry: VersionEntry, where: str) -> None:
    keys = ("version", "python", "file", "requirements", "wheel", "source")
    given = [getattr(entry, key) for key in keys if getattr(entry, key)]
    if len(given) != 1:
        raise UserError(f"{where}: each entry needs exactly one of {words.listed([f'`{key}`' for key in keys], 6)}.")
    if entry.index and not entry.version:
        raise UserError(f"{where}: `index` says where `version` comes from. Add `version`, such as `latest`.")
    entry.name = entry.name or entry.ref or given[0].strip()
    if entry.version:
        number = release_number(entry.version)
        if number is None and entry.index and re.fullmatch(r"\d[\w.+]*", entry.version.strip()):
            number = entry.version.strip()  # a pre-release, such as 1.33.0.dev20260101
        if number is None:
            raise UserError(f"{where}: `{entry.version}` {_not_a_release(entry.version)}")
        entry.version = number
    if (entry.source or entry.cuda) and not FRAMEWORKS[framework].builds_from_source:
        built = " and ".join(known.title for known in FRAMEWORKS.values() if known.builds_from_source)
        raise UserError(
            f"{where}: only {built} is built from source. Remove `source` and `cuda`: `targets` selects CUDA, "
            "and `python` takes a build of yours."
        )
    if entry.cuda and not (entry.version or entry.source):
        raise UserError(f"{where}: `cuda` asks for a build, so it goes with `version` or `source`. Remove it.")
    if (entry.ref or entry.contrib) and not entry.source:
        raise UserError(f"{where}: `ref` and `contrib` need `source`. Add it.")
    for name in entry.env:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise UserError(f"{where}: env: `{name}` is no name for a variable. Use letters, digits and _.")
    switches = FRAMEWORKS[framework].switches
    entry.switches = {name.lower(): value for name, value in entry.switches.items()}
    for name, value in entry.switches.items():
        if name not in switches:
            raise UserError(f"{where}: switches.{name}: unknown switch. {suggestion(name, switches)}")
        if value not in switches[name].code:
            choices = ", ".join(str(choice).lower() for choice in switches[name].code)
            raise UserError(f"{where}: switches.{name}: `{value}` is not one of {choices}.")


def _check_model(model: ModelEntry, where: str) -> None:
    if bool(model.builtin) == bool(model.path):
        raise UserError(f"{where}: needs exactly one of `path` and `builtin`.")
    for key in ("frameworks", "targets", "probes"):
        if getattr(model, key) == []:
            raise UserError(f"{where}.{key}: is empty. Name one, or remove the key.")
    model.batches = sorted(set(model.batches))
    for name, entry in model.inputs.items():
        _check_input(entry, f"{where}.inputs.{name}")
        if entry.max_shape and (model.samples or model.steps or model.carry):
            raise UserError(
                f"{where}.inputs.{name}.max_shape: `samples`, `steps` and `carry` decide the shapes themselves. "
                "Remove `max_shape`, or those."
            )


def _check_input(entry: InputEntry, where: str) -> None:
    if entry.range is not None and (len(entry.range) != 2 or entry.range[0] > entry.range[1]):
        raise UserError(f"{where}.range: expected [low, high], such as [0, 1]. Decimals take a point.")
    if entry.range and entry.file:
        raise UserError(f"{where}: `range` is for generated values. Remove it, or `file`.")
    if entry.value is not None and (entry.range or entry.file):
        raise UserError(f"{where}: `value` fills the whole input. Remove it, or `range` and `file`.")
    if entry.size is not None and len(entry.size) != 2:
        raise UserError(f"{where}.size: expected [width, height].")
    if entry.step > 1 and not entry.max_shape:
        raise UserError(f"{where}.step: spaces the sizes up to `max_shape`. Add that, or remove `step`.")


def _check_variant(name: str, models: dict[str, ModelEntry], where: str) -> None:
    parent = models[name].variant_of
    if parent is None:
        return
    others = [other for other in models if other != name]
    if parent not in others:
        hint = suggestion(parent, others) if others else "Add that model, or remove the key."
        raise UserError(f"{where}: `{parent}` is no other model of this config. {hint}")
    if models[parent].variant_of:
        raise UserError(f"{where}: `{parent}` is a variant itself. Name a model that is none.")
