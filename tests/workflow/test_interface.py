"""All that a release offered is still offered. Each stored list was read from its release, and is never regenerated."""

import argparse
import json

import pytest
from msgspec import inspect

from inferdiff.cli import main
from inferdiff.config.schema import Config
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.registry import CHOICES
from inferdiff.records.finding import Findings
from support.workdir import ROOT


@pytest.fixture(params=["65cae13", "aa24292"])
def offered(request):
    return json.loads((ROOT / f"tests/workflow/releases/{request.param}.json").read_text())


def names(kind, prefix=""):
    """Each field's path, and each value that a choice can take."""
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield prefix + field.name
            yield from names(field.type, f"{prefix}{field.name}.")
    elif which := (getattr(kind, "extra", None) or {}).get("one_of") or (prefix.endswith(".aspect.") and "aspects"):
        yield from (f"{prefix[:-1]}={value}" for value in CHOICES[which])
    elif isinstance(kind, inspect.LiteralType):
        yield from (f"{prefix[:-1]}={value}" for value in kind.values)
    else:
        parts = (getattr(kind, name) for name in ("type", "item_type", "key_type", "value_type") if hasattr(kind, name))
        for part in (*getattr(kind, "types", ()), *parts):
            yield from names(part, prefix)


def test_every_command_takes_its_flags(offered):
    commands = next(one for one in main._parser()._actions if isinstance(one, argparse._SubParsersAction)).choices
    for command, flags in offered["flags"].items():
        assert set(flags.split()) <= {flag for action in commands[command]._actions for flag in action.option_strings}


@pytest.mark.parametrize(("part", "record"), [("config", Config), ("findings", Findings)])
def test_every_key_and_field_is_there(offered, part, record):
    assert set(offered[part]) - set(names(inspect.type_info(record))) == set()


def test_every_switch_takes_its_values(offered):
    for framework, switches in offered["switches"].items():
        for name, values in switches.items():
            assert set(values) <= set(FRAMEWORKS[framework].switches[name].code)


def test_every_group_of_options_is_there(offered):
    for framework, groups in offered.get("options", {}).items():
        assert set(groups) <= set(FRAMEWORKS[framework].options)
