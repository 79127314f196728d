"""Calls Snakemake, and turns its log into progress and errors."""

import errno
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inferdiff import locations, secrets
from inferdiff.errors import ERROR_PREFIX, UserError
from inferdiff.files import write_text
from inferdiff.system import OS, machine, processes

REPORT_LEAD = "Report: "  # of the line that ends a summary
_PRINTING = "-n --dry-run --dryrun --dag --rulegraph --filegraph --d3dag --summary -S --detailed-summary -D --report "
_PRINTING += "-l --lint --unlock -h --help -v --version"


class StoppedError(UserError):
    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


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


def only_prints(arguments: list[str]) -> bool:
    """Whether these flags make Snakemake print something in place of running the workflow."""
    return has_flag(arguments, *_PRINTING.split()) or any(re.match("--list|-[pFfkq]+n", word) for word in arguments)


def _failure(log: list[str]) -> str:
    if errors := dict.fromkeys(line[len(ERROR_PREFIX) :].rstrip() for line in log if line.startswith(ERROR_PREFIX)):
        return "\n".join(errors)
    if any(os.strerror(errno.ENOSPC) in line for line in log):
        raise OSError(errno.ENOSPC, "", os.getcwd())
    return f"Snakemake stopped. The same command resumes the run.\n{processes.last_lines(''.join(log), 25)}"


def call(arguments: list[str], variables: dict[str, str], on_line: Callable[[str], None]) -> list[str]:
    """Returns the lines of Snakemake's log."""
    log: list[str] = []
    with (
        OS.on_request_to_end(lambda number: sys.exit(128 + number)),
        OS.start(
            command(arguments),
            env=os.environ | variables | {"PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            apart=True,  # it must get Ctrl-C once: a second would cut short its cancelling of cluster jobs
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as snakemake,
    ):
        try:
            for line in map(secrets.scrub, OS.lines(snakemake.stdout) if snakemake.stdout else ()):
                log.append(line)
                on_line(line)
        except BaseException:  # a signal, or a terminal that is gone
            OS.interrupt(snakemake.pid)
            snakemake.communicate()
            raise
    if snakemake.returncode:
        raise StoppedError(_failure(log), snakemake.returncode)
    return log
