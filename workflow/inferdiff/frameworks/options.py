"""The groups of options that a framework takes. Only a release can judge their keys, so its adapter does that."""

import os
from typing import Any, Literal

from msgspec import Struct

from inferdiff.errors import UserError, suggestion
from inferdiff.records.names import Options


class Group(Struct, frozen=True):
    kind: Literal["map", "names", "files", "choice"]
    example: str
    choices: tuple[str, ...] = ()
    thread_counts: tuple[str, ...] = ()  # the keys of a map that set a number of threads
    refused: dict[str, str] = {}  # the keys of a map that would spoil a measurement, each with the reason


def _text(value: Any, where: str) -> str:
    if value is None or isinstance(value, dict | list):
        raise UserError(f"{where}: expected one value, got {'nothing' if value is None else value}.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _map(group: Group, value: Any, where: str) -> dict[str, str]:
    if not isinstance(value, dict):
        raise UserError(f"{where}: expected a map, such as {group.example}.")
    checked = {str(key): _text(item, f"{where}.{key}") for key, item in value.items()}
    for key, text in checked.items():
        if key in group.refused:
            raise UserError(f"{where}.{key}: {group.refused[key]}. Remove it.")
        if key in group.thread_counts and not (text.isdecimal() and 1 <= int(text) <= 1024):
            # 0 would leave the number to the framework, and we could not reserve the cores for it.
            raise UserError(f"{where}.{key}: expected a number of threads from 1 up, such as 4, got `{text}`.")
    return checked


def _file(text: str, where: str) -> str:
    path = os.path.abspath(os.path.expanduser(text))
    if not os.path.isfile(path):
        raise UserError(f"{where}: {text}: no such file. Relative paths start at the working directory.")
    return path


def _checked(group: Group, value: Any, where: str) -> Any:
    if group.kind == "map":
        return _map(group, value, where)
    if group.kind == "choice":
        word = _text(value, where).strip().lower()
        if word not in group.choices:
            raise UserError(f"{where}: `{value}` is not known. {suggestion(word, group.choices)}")
        return word
    if isinstance(value, dict):
        raise UserError(f"{where}: expected a list, such as {group.example}.")
    items = [_text(item, where) for item in (value if isinstance(value, list) else [value])]
    if group.kind == "files":
        return [_file(item, where) for item in items]
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def check_groups(groups: dict[str, Group], options: Options, where: str) -> Options:
    for name in options:
        if name not in groups:
            advice = suggestion(str(name), groups) if groups else "This framework takes no options."
            raise UserError(f"{where}.{name}: unknown group of options. {advice}")
    return {
        name: _checked(groups[name], value, f"{where}.{name}") for name, value in options.items() if value is not None
    }
