"""Lays the user's config over the defaults, and checks what the schema alone cannot."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from inferdiff import locations, secrets
from inferdiff.config import text
from inferdiff.config.convert import convert
from inferdiff.config.schema import Config, ModelEntry, VersionEntry
from inferdiff.errors import UserError, suggestion
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.records.settings import Sources

VARIABLE = "INFERDIFF_SOURCES"  # how the command line hands its `Sources` to the workflow
DEFAULTS = "the default config"
_WORKING_CONFIGS = ("config.yaml", "config/config.yaml")


class Loaded(msgspec.Struct):
    config: Config
    origins: dict[str, str]  # for each top-level key, the file that set it last

    def where(self, *keys: str) -> str:
        return f"{self.origins.get(keys[0], DEFAULTS)}: {'.'.join(keys)}"


def _merge(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge(base[key], value) if isinstance(value, dict) and key in base else value
        for key, value in layer.items()
    }


def load(sources: Sources) -> Loaded:
    files = sources.files or [name for name in _WORKING_CONFIGS if Path(name).is_file()][:1]
    layers = [(DEFAULTS, text.read(locations.DEFAULT_CONFIG))]
    for name in files:
        if Path(name).resolve() != locations.DEFAULT_CONFIG:
            shown = name.removeprefix(os.getcwd() + os.sep)
            if Path(shown).parent == locations.STATE and Path(shown).stem in ("compare", "bisect"):
                shown = "the command line"
            layers.append((shown, text.read(Path(name), shown)))
            if not (layers[-1][1] or sources.overrides):
                raise UserError(f"{shown}: is empty. Add `frameworks` and `models`, or remove it for the default run.")
    layers.append(("--config", sources.overrides))

    schema = msgspec.inspect.type_info(Config)
    merged: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for origin, tree in layers:
        layer = convert(secrets.hide(tree), schema, f"{origin}: ")
        for replaced in layer.keys() & {"frameworks", "models"}:
            merged.pop(replaced, None)
        for model in merged.get("models", {}).values():  # the later word wins, even over a model's own
            for key in layer.keys() & {"timing", "targets", "probes"}:
                model.pop(key, None)
        merged = _merge(merged, layer)
        origins |= dict.fromkeys(layer, origin)
    loaded = Loaded(msgspec.convert(merged, Config), origins)
    _check(loaded)
    return loaded


def _check(loaded: Loaded) -> None:
    config = loaded.config
    for key, example in (("frameworks", "onnxruntime: [1.16, 1.19]"), ("models", "mine: {path: model.onnx}")):
        if not getattr(config, key):
            raise UserError(f"{loaded.where(key)}: is empty. Add a line such as `{example}`.")
    for key in ("targets", "probes"):
        if getattr(config, key) == []:
            raise UserError(f"{loaded.where(key)}: is empty. Name one, or remove the key.")
    for framework, entries in config.frameworks.items():
        where = loaded.where("frameworks", framework)
        if not entries:
            raise UserError(f"{where}: lists no version. Add one, or remove the framework.")
        for index, entry in enumerate(entries):
            _check_version(framework, entry, where)
            if entry.name in (earlier.name for earlier in entries[:index]):
                raise UserError(f"{where}: `{entry.name}` is listed twice. Remove one, or give it a `name`.")
    for name, model in config.models.items():
        _check_model(model, loaded.where("models", name))
    if config.cuda.arch and not re.fullmatch(r"\d{1,2}\.\d", config.cuda.arch):
        raise UserError(f"{loaded.where('cuda', 'arch')}: expected a compute capability such as 8.6.")


def release_number(version: str) -> str | None:
    """`v4.8.0` and `==4.8.0` are 4.8.0."""
    number = version.strip().lower().lstrip("=").removeprefix("v")
    return number if re.fullmatch(r"latest|[0-9]+(\.[0-9]+){0,3}", number) else None


def _check_version(framework: str, entry: VersionEntry, where: str) -> None:
    given = [value for value in (entry.version, entry.python, entry.file, entry.source) if value]
    if len(given) != 1:
        raise UserError(f"{where}: each entry needs exactly one of `version`, `python`, `file` and `source`.")
    entry.name = entry.name or entry.ref or given[0].strip()
    if entry.version:
        number = release_number(entry.version)
        if number is None:
            raise UserError(
                f"{where}: `{entry.version}` is not a release number. Write one such as 1.19, a list such "
                "as [1.18, 1.19], `latest`, or {python: PATH} for a Python of yours."
            )
        entry.version = number
    if (entry.source or entry.cuda) and not FRAMEWORKS[framework].builds_from_source:
        raise UserError(
            f"{where}: only OpenCV is built from source. Remove `source` and `cuda`: `targets` selects CUDA, "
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
        here = f"{where}.inputs.{name}"
        if entry.range is not None and (len(entry.range) != 2 or entry.range[0] > entry.range[1]):
            raise UserError(f"{here}.range: expected [low, high], such as [0, 1].")
        if entry.range and entry.file:
            raise UserError(f"{here}: `range` is for generated values. Remove it, or `file`.")
        if entry.size is not None and len(entry.size) != 2:
            raise UserError(f"{here}.size: expected [width, height].")
