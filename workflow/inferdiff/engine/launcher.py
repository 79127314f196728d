"""Calls Snakemake, and turns its log into progress and errors."""

import errno
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inferdiff import locations, secrets
from inferdiff.errors import ERROR_PREFIX, UserError
from inferdiff.files import write_text
from inferdiff.system import OS, machine, processes


def config_path(command: str) -> Path:
    return locations.STATE / f"{command}.yaml"


def write_config(command: str, config: dict[str, Any]) -> Path:
    path = config_path(command)
    write_text(path, json.dumps(config, indent=1, ensure_ascii=False) + "\n")  # JSON is YAML
    return path


def has_flag(arguments: list[str], *flags: str) -> bool:
    short = tuple(flag for flag in flags if len(flag) == 2)
    return any(word.partition("=")[0] in flags or (short and word.startswith(short)) for word in arguments)


def command(arguments: list[str]) -> list[str]:
    scheduled = has_flag(arguments, "--cores", "-c", "--jobs", "-j", "--profile") or "SNAKEMAKE_PROFILE" in os.environ
    cores = [] if scheduled else ["--cores", str(max(machine.cores(), 4))]
    return [
        sys.executable,
        "-P",
        "-m",
        "snakemake",
        "--logger",
        "inferdiff",
        "--snakefile",
        str(locations.SNAKEFILE),
        *cores,
        *arguments,
    ]


def call(arguments: list[str], variables: dict[str, str], on_line: Callable[[str], None]) -> None:
    log: list[str] = []
    with (
        OS.on_request_to_end(lambda number: sys.exit(128 + number)),
        OS.start(
            command(arguments),
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            apart=True,  # it must get Ctrl-C once: a second would cut short its cancelling of cluster jobs
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as snakemake,
    ):
        try:
            for line in map(secrets.scrub, snakemake.stdout or ()):
                log.append(line)
                on_line(line)
        except BaseException:  # a signal, or a terminal that is gone
            OS.interrupt(snakemake.pid)
            snakemake.communicate()
            raise
    if snakemake.returncode == 0:
        return
    if errors := dict.fromkeys(line[len(ERROR_PREFIX) :].rstrip() for line in log if line.startswith(ERROR_PREFIX)):
        raise UserError("\n".join(errors))
    if any(os.strerror(errno.ENOSPC) in line for line in log):
        raise OSError(errno.ENOSPC, "", os.getcwd())
    raise UserError(f"Snakemake stopped. The same command resumes the run.\n{processes.last_lines(''.join(log), 25)}")
