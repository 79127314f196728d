"""Lays the user's config over the defaults."""

import os
from pathlib import Path
from typing import Any

import msgspec

from inferdiff import locations, secrets
from inferdiff.config import checks, text, threads
from inferdiff.config.checks import release_number as release_number
from inferdiff.config.convert import Reading, convert
from inferdiff.config.schema import Config
from inferdiff.errors import UserError
from inferdiff.files import digest
from inferdiff.records.settings import BRANCH, PullRequest, Sources

VARIABLE = "INFERDIFF_SOURCES"  # how the command line hands its `Sources` to the workflow
DEFAULTS = "the default config"
_MEASURED = ("frameworks", "models", "targets", "threads", "options", "seed", "concurrency")
_WORKING_CONFIGS = ("config.yaml", "config/config.yaml")


class Loaded(msgspec.Struct):
    config: Config
    origins: dict[str, str]  # for each top-level key, the file that set it last
    warnings: list[str] = []  # about what is valid, but probably not what was meant
    hashes: dict[str, str] = {}  # of the keys that say what is measured
    pr: PullRequest | None = None

    def where(self, *keys: str) -> str:
        return f"{self.origins.get(keys[0], DEFAULTS)}: {'.'.join(keys)}"


def _merge(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in layer.items()
    }


def _inherit(merged: dict[str, Any]) -> None:
    """Fills in what a variant takes from its model, and what a model's tolerance takes from the run's."""
    models = merged.get("models", {})
    for entry in models.values():
        parent = models.get(entry.get("variant_of"), {})
        for key in parent.keys() & {"samples", "carry", "steps", "requirements", "concurrency"}:
            entry.setdefault(key, parent[key])
        if "inputs" in parent:
            entry["inputs"] = parent["inputs"] | entry.get("inputs", {})
        if "tolerance" in entry:
            entry["tolerance"] = _merge(merged.get("tolerance", {}), entry["tolerance"])


def _left_empty(tree: dict[str, Any], origin: str, origins: dict[str, str]) -> list[str]:
    """Usually the lines under the key lost their indentation, or are all comments."""
    return [
        f"{origin}: {key}: has nothing under it, so the {key.lower()} of {origins[key.lower()]} are used. "
        "Indent yours below it, or remove the key."
        for key, value in tree.items()
        if value is None and key.lower() in ("frameworks", "models")
    ]


def files_of(sources: Sources) -> list[str]:
    return sources.files or [name for name in _WORKING_CONFIGS if Path(name).is_file()][:1]


def load(sources: Sources, names: dict[str, list[str]]) -> Loaded:
    """`names` lists the `probes` and the `aspects` that there are."""
    layers = [(DEFAULTS, text.read(locations.DEFAULT_CONFIG))]
    for name in files_of(sources):
        if Path(name).resolve() != locations.DEFAULT_CONFIG:
            shown = name.removeprefix(os.getcwd() + os.sep)
            if Path(shown).parent == locations.STATE and Path(shown).stem in ("compare", "bisect", "hunt"):
                shown = "the command line"
            layers.append((shown, text.read(Path(name), shown)))
            if not (layers[-1][1] or sources.overrides):
                raise UserError(f"{shown}: is empty. Add `frameworks` and `models`, or remove it for the default run.")
    layers.append(("--config", sources.overrides))

    schema = msgspec.inspect.type_info(Config)
    merged: dict[str, Any] = {}
    origins: dict[str, str] = {}
    warnings: list[str] = []
    for origin, tree in layers:
        warnings += _left_empty(tree, origin, origins)
        layer = convert(secrets.hide(tree), schema, f"{origin}: ", Reading(names, warnings))
        for replaced in layer.keys() & {"frameworks", "models"}:
            merged.pop(replaced, None)
        for model in merged.get("models", {}).values():  # a later file or --config also replaces a model's own value
            for key in layer.keys() & {"targets", "probes", "threads", "concurrency"}:
                model.pop(key, None)
            if "timing" in model:  # key by key, so that a larger budget keeps a model's pause
                model["timing"] = model["timing"] | layer.get("timing", {})
        merged = _merge(merged, layer)
        origins |= dict.fromkeys(layer, origin)
    _inherit(merged)
    threads.expand(merged, origins["models"])
    loaded = Loaded(msgspec.convert(merged, Config), origins, warnings)
    loaded.hashes = {key: digest(merged.get(key)) for key in _MEASURED}
    checks.check(loaded.config, loaded.where, loaded.warnings)
    if sources.pr:
        loaded.pr, loaded.config.models = (
            sources.pr,
            {
                name: msgspec.structs.replace(entry, **sources.pr.entries.get(name, {}).get(BRANCH, {}))
                for name, entry in loaded.config.models.items()
                if name not in sources.pr.unchanged
            },
        )
    return loaded
