"""Prints config/README.md from the schema: `python tests/support/config_reference.py > config/README.md`."""

import msgspec
from msgspec import inspect

from inferdiff.config import schema, text
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.registry import CHOICES
from inferdiff.records.hunt import Hunt
from inferdiff.records.tolerance import OutputRule

INTRODUCTION = f"""\
# Config reference

This page is generated from the schema. `inferdiff init` writes a commented config to start from.

- `--configfile` names your file. Without it, `config.yaml` or `config/config.yaml` of the working directory is read.
- Your file is laid over [the defaults](config.yaml), and `--config KEY=VALUE` over that. \
`frameworks` and `models` are replaced whole; other maps are merged. \
A later `targets`, `probes`, `threads` or key of `timing` also replaces a model's own.
- Relative paths start at the working directory.
- Every value is read as text first, so `1.10` is never 1.1. \
Keys and names of frameworks and targets take any letter case, and one value needs no brackets.
- A value that is valid but rarely meant gets a warning that says how it was read. \
Examples are `latency: 5`, which is 500%, and versions that are not listed oldest first.
- [Models and inputs](../docs/models.md), [outputs](../docs/outputs.md), [options](../docs/options.md) and \
[environments](../docs/environments.md) explain their keys with examples.
- A file is UTF-8, or through `inferdiff` also UTF-16. \
It may have {text.MAX_BYTES >> 20} MiB, {text.MAX_DEPTH} levels and {text.MAX_VALUES:,} values.
"""
SECTIONS = {
    "A version: `frameworks.NAME[]`": schema.VersionEntry,
    "A model: `models.NAME`": schema.ModelEntry,
    "An input: `models.NAME.inputs.NAME`": schema.InputEntry,
    "An output: `tolerance.by_output.NAME`": OutputRule,
    "`accept[]`": schema.Acceptance,
    "`hunt`": Hunt,
}


def choices(kind):
    if which := (getattr(kind, "extra", None) or {}).get("one_of"):
        return CHOICES[which]
    if isinstance(kind, inspect.LiteralType):
        return list(kind.values)
    inner = [
        *getattr(kind, "types", ()),
        *(getattr(kind, name) for name in ("type", "item_type", "key_type") if hasattr(kind, name)),
    ]
    return [choice for one in inner for choice in choices(one)]


def shown(value):
    return msgspec.json.encode(value).decode().replace('"', "").replace(",", ", ").removesuffix(".0")


def rows(struct, prefix=""):
    for field in inspect.type_info(struct).fields:
        if isinstance(field.type, inspect.StructType):
            yield from rows(field.type.cls, f"{prefix}{field.name}.")
            continue
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        default = "required" if field.required else "" if default in (None, "", [], {}) else f"`{shown(default)}`"
        known = ", ".join(f"`{choice}`" for choice in choices(field.type))
        meaning = field.type.extra_json_schema["description"] + (f" Choices: {known}." if known else "")
        yield f"| `{prefix}{field.name}` | {default} | {meaning} |"


def table(struct):
    return ["| Key | Default | Meaning |", "|---|---|---|", *rows(struct), ""]


def page():
    lines = [INTRODUCTION, "## Keys", "", *table(schema.Config)]
    for title, struct in SECTIONS.items():
        lines += [f"## {title}", "", " ".join(struct.__doc__.split()), "", *table(struct)]
    lines += ["## Switches", "", "| Framework | Switch | Values | In your code |", "|---|---|---|---|"]
    for framework, known in FRAMEWORKS.items():
        for name, switch in known.switches.items():
            values = ", ".join(f"`{shown(value)}`" for value in switch.code)
            lines.append(f"| `{framework}` | `{name}` | {values} | `{switch.code[switch.tries[0]]}` |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(page(), end="")
