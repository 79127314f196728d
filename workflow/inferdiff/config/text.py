"""Reads YAML with every scalar kept as text, so that 1.10 is never 1.1."""

import codecs
import re
from pathlib import Path
from typing import TypeAlias

import yaml

from inferdiff.errors import UserError

MAX_BYTES = 1 << 20
MAX_DEPTH = 16
MAX_VALUES = 100_000
NO_RANGES = "is a range of versions. List the releases to compare, oldest first, as in [1.16, latest]."
Tree: TypeAlias = "str | list[Tree] | dict[str, Tree] | None"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def encoding_of(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"


def decode(content: bytes, origin: str) -> str:
    try:
        return content.decode(encoding_of(content))
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise UserError(f"{origin}: line {line} is not UTF-8. Save the file as UTF-8.") from None


def _too_deep(origin: str) -> UserError:
    return UserError(f"{origin}: nested deeper than {MAX_DEPTH} levels. Check its brackets.")


def _check_depth(text: str, origin: str) -> None:
    """On events, before any recursion: deep nesting overflows libyaml's stack."""
    depth = 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _too_deep(origin)


class _Builder:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.values = 0

    def build(self, node: yaml.Node, depth: int = 0) -> Tree:
        self.values += 1
        if self.values > MAX_VALUES or depth > MAX_DEPTH:
            raise UserError(
                f"{self.origin}: more than {MAX_VALUES} values or {MAX_DEPTH} levels once its aliases are "
                "expanded. Split it into smaller configs."
            )
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "~", "null", "Null", "NULL") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        merged: dict[str, Tree] = {}
        own: dict[str, Tree] = {}
        for key, value in node.value:
            where = f"{self.origin}: line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise UserError(f"{where}: a key must be plain text. Put quotes around it.")
            built = self.build(value, depth + 1)
            if key.value == "<<":
                for part in built if isinstance(built, list) else [built]:
                    if not isinstance(part, dict):
                        raise UserError(f"{where}: `<<` takes the alias of a map.")
                    merged = part | merged
            elif key.value in own:
                raise UserError(f"{where}: `{key.value}` is given twice. Remove one, or merge them.")
            else:
                own[key.value] = built
        return merged | own


def _cause(text: str, line: str, problem: str) -> str:
    """Pasting from a web page or a chat brings marks that YAML's own message does not name."""
    if line.startswith("```"):
        return "the ``` belongs to Markdown. Remove that line, and the one that closes it."
    if line.lstrip(" ").startswith("\t"):
        return "it is indented with a tab. Indent with spaces."
    if (at := text.find("\xa0")) >= 0:
        return f"line {len(text[: at + 1].splitlines())} has a no-break space. Type a plain space in its place."
    return (
        f"{problem}. Indent with spaces, and put single quotes around text that has a colon, a bracket or a backslash."
    )


def parse(text: str, origin: str) -> Tree:
    try:
        _check_depth(text, origin)
        node = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml's own limit, met while it looks ahead
            raise _too_deep(origin) from None
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        source = "".join(text.splitlines()[error.problem_mark.line :][:1]) if error.problem_mark else ""
        if bound := re.search(r"[:\[,-]\s*(>=?\s*v?\d[\d.]*)|^(>=?\s*v?\d[\d.]*)", source):
            raise UserError(f"{origin}: {line}`{bound[1] or bound[2]}` {NO_RANGES}") from None
        raise UserError(f"{origin}: {line}not valid YAML: {_cause(text, source, str(error.problem))}") from None
    except yaml.YAMLError:
        raise UserError(f"{origin}: holds control characters. Save it as plain UTF-8 text.") from None
    return None if node is None else _Builder(origin).build(node)


def read(path: Path, origin: str | None = None) -> dict[str, Tree]:
    origin = origin or str(path)
    if not path.is_file():
        raise UserError(f"{origin}: no such file. Check the path; `inferdiff init` writes a config.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{origin}: larger than 1 MiB. Is it the right file?")
    tree = parse(decode(path.read_bytes(), origin), origin)
    if not isinstance(tree, dict | None):
        raise UserError(f"{origin}: expected lines of `key: value`.")
    return tree or {}
