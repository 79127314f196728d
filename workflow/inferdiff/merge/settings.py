"""What runs must have in common to be merged. Paths, budgets and limits are each machine's own affair."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from inferdiff import __version__, words
from inferdiff.errors import UserError
from inferdiff.plan.records import Plan

_OF_THE_MACHINE = ("slurm", "cuda", "installer", "limits", "leak", "explain")
_PLACES = ("python", "file", "requirements", "wheel", "source", "contrib", "index", "env")  # of a version
_FILES = ("path", "weights", "samples", "requirements")  # of a model, whose contents stand for them
_CONTENT = "content"
_NAMES = "models"


def _flat(tree: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(tree, dict):
        for name, value in tree.items():
            yield from () if name == "budget_s" else _flat(value, f"{key}.{name}" if key else name)
    elif tree not in (None, []):
        yield key, tree


def of(plan: Plan) -> dict[str, Any]:
    tree = {key: value for key, value in msgspec.to_builtins(plan.config).items() if key not in _OF_THE_MACHINE}
    found: dict[str, Any] = {"the release of inferdiff": __version__}
    for name, versions in tree.pop("frameworks").items():
        found[f"frameworks.{name}"] = ", ".join(one["name"] for one in versions)
        for one in versions:
            where = f"frameworks.{name}.{one['name']}"
            found |= _flat({key: one[key] for key in one if key not in (*_PLACES, "version")}, where)
            found |= {where: {"version": one["version"]}} if one["version"] else {}
    entries, pull = tree.pop("models"), plan.sources.pr
    found[_NAMES] = ", ".join(sorted([*entries, *(pull.unchanged if pull else ())]))
    found |= {"the base's commit": pull.commit, "the branch's commit": pull.head} if pull else {}
    found |= _flat(tree, "")
    described = plan.models_by_name
    for name, entry in entries.items():
        own = {key: value for key, value in entry.items() if key not in _FILES}
        own["inputs"] = {key: one | {"file": None} for key, one in own["inputs"].items()}
        found[f"models.{name}"] = dict(_flat(own, ""))
        if model := described.get(name):
            found[f"models.{name}'s files"] = {_CONTENT: model.content, "function": model.function}
    return found


def _differences(first: dict[str, Any], second: dict[str, Any], names: tuple[str, str]) -> Iterator[str]:
    """A group of keys counts only where both have it.

    One machine may have had no need to measure a model, or may have a build of its own in place of a release.
    """
    for key in first | second:
        a, b = first.get(key), second.get(key)
        if isinstance(a, dict) and isinstance(b, dict):
            if a.get(_CONTENT) != b.get(_CONTENT):
                yield f"{key} or samples differ"
            else:
                yield from (f"{key}.{line}" for line in _differences(a, b, names))
        elif a != b and not (isinstance(a, dict) or isinstance(b, dict)):
            one, other = (
                words.first_line(json.dumps(value), 120) if value is not None else "not set" for value in (a, b)
            )
            yield f"{key} is {one} on {names[0]}, and {other} on {names[1]}"


def require_alike(by_machine: dict[str, dict[str, Any]]) -> None:
    names = list(by_machine)
    for pair in ((one, other) for at, other in enumerate(names) for one in names[:at]):
        if found := list(_differences(by_machine[pair[0]], by_machine[pair[1]], pair)):
            lines = [*found[:8], *[f"and {len(found) - 8} more"] * bool(found[8:])]
            raise UserError(
                f"{pair[0]} and {pair[1]} did not run the same thing. Run one config, on the same files, on both.\n"
                + "\n".join(f"  {line}" for line in lines)
            )
