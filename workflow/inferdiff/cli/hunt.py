"""`hunt`: a config for a hunt, written from the command line."""

import argparse
from typing import Any

from inferdiff.cli import compare, run
from inferdiff.engine import launcher
from inferdiff.hunt import operators
from inferdiff.records.hunt import Hunt

_TIMEOUT_S = 60  # generated models take milliseconds, so a hang need not be waited out for the usual ten minutes


def _write_config(options: argparse.Namespace, rest: list[str]) -> None:
    versions = list(options.versions)
    while rest and not rest[0].startswith("-"):  # versions on both sides of a flag
        versions.append(rest.pop(0))
    names = Hunt(operators=options.operators or []).names
    settings: dict[str, Any] = {"operators": operators.resolve(names, "--operators")}
    settings |= {
        key: value for key, value in (("budget_s", options.budget), ("seed", options.seed)) if value is not None
    }
    config = {
        "frameworks": compare.frameworks_of(versions, options.target),
        "targets": options.target or ["cpu"],
        "hunt": settings,
        "limits": {"timeout_s": _TIMEOUT_S},
    }
    launcher.write_config("hunt", config)


def hunt(options: argparse.Namespace, rest: list[str]) -> int:
    with run.failure_withdraws(files := [str(launcher.config_path("hunt"))]):
        _write_config(options, rest)
    return run.run(argparse.Namespace(configfile=files, config=options.config, update=False), rest)
