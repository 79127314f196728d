"""Adds an entry to the `accept` of the user's config, and leaves the rest of the file as it was typed."""

import io
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from inferdiff.config import text
from inferdiff.errors import UserError
from inferdiff.files import replacing

Entry = dict[str, str | float]


def _key(tree: Any, name: str) -> Any:
    """As the user spelled it."""
    return next((key for key in tree if str(key).lower().replace("-", "_").replace(" ", "_") == name), name)


def _rewritten(source: str, entry: Entry, place: int | None, is_json: bool = False) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 20
    tree, indent, offset = load_yaml_guess_indent(source, yaml=yaml)
    yaml.indent(mapping=2, sequence=4 if offset is None else indent, offset=2 if offset is None else offset)
    tree = CommentedMap() if tree is None else tree
    quoted = DoubleQuotedScalarString if is_json else str
    key = _key(tree, "accept")
    key = key if key in tree else quoted(key)
    if not isinstance(tree.get(key), list):  # A single entry may stand without its list.
        tree[key] = CommentedSeq([tree[key]] if tree.get(key) else [])
    if place is None:
        is_block = bool(tree[key]) and not tree[key][-1].fa.flow_style()
        tree[key].append(target := CommentedMap())
        if not is_block:
            target.fa.set_flow_style()
    else:
        target = tree[key][place]
    for name, value in entry.items():
        is_free_text = isinstance(value, str) and (is_json or not (value.isidentifier() and value.lower() != "null"))
        own = _key(target, name)
        target[own if own in target else quoted(name)] = DoubleQuotedScalarString(str(value)) if is_free_text else value
    written = io.StringIO()
    yaml.dump(tree, written)
    return written.getvalue()


def _versions(source: str, entry: Entry, place: int | None) -> Iterator[str]:
    """First with only the lines of `accept` rewritten, since the library would indent all others in its own way."""
    tree, lines = YAML().load(source), source.splitlines(keepends=True)
    if not tree.fa.flow_style():
        key = _key(tree, "accept")
        start = tree.lc.key(key)[0] if key in tree else len(lines)
        stop = min((line for line, *_ in tree.lc.data.values() if line > start), default=len(lines))
        while stop > start + 1 and lines[stop - 1].lstrip()[:1] in ("", "#"):
            stop -= 1
        with suppress(YAMLError):  # an alias of something outside these lines
            yield "".join([*lines[:start], _rewritten("".join(lines[start:stop]), entry, place), *lines[stop:]])
    yield _rewritten(source, entry, place, is_json=bool(tree.fa.flow_style()))


def _keeps_the_rest(source: str, edited: str, place: int | None) -> bool:
    """Whether every comment, line and value is still there, but for the one entry."""

    def others(typed: str, changed: int | None) -> object:
        tree: Any = text.parse(typed, "") or {}
        entries = tree.pop(_key(tree, "accept"), None) or []
        entries = entries if isinstance(entries, list) else [entries]
        if changed is not None:
            del entries[changed]
        return tree, entries

    try:
        is_equal = others(source, place) == others(edited, -1 if place is None else place)
    except UserError:
        return False
    comments = re.findall(r"(?<!\S)#[^\n\"']*$", source, re.MULTILINE)
    return is_equal and edited.count("\n") >= source.count("\n") and all(one.strip() in edited for one in comments)


def accept(path: Path, entry: Entry, place: int | None) -> None:
    """`place` is that of an entry to update, in place of adding one."""
    content = path.read_bytes()
    encoding = text.encoding_of(content)
    typed = content.decode(encoding)
    source = typed.replace("\r\n", "\n").removesuffix("\n") + "\n"
    with suppress(YAMLError, ValueError):  # The library takes 2025-02-30 for a date, and fails on it.
        for edited in (one for one in _versions(source, entry, place) if _keeps_the_rest(source, one, place)):
            with replacing(path.resolve()) as temporary:
                temporary.write_bytes(edited.replace("\n", "\r\n" if "\r\n" in typed else "\n").encode(encoding))
                shutil.copymode(path, temporary)
            return
    where = "Add this under `accept`" if place is None else f"Give accept[{place}] these keys"
    raise UserError(f"{path}: cannot be edited without changing its layout. {where}: {shown(entry)}")


def shown(entry: Entry) -> str:
    return _rewritten("", entry, None).split("- ", 1)[1].strip()
