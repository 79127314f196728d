"""What `./run` calls: Snakemake with the caller's flags and its own exit code, but with our progress."""

import os
import sys
from pathlib import Path

from inferdiff.cli import display
from inferdiff.engine import launcher
from inferdiff.errors import ERROR_PREFIX, exit_on_error, tell
from inferdiff.system import OS

_LOG_LEAD = "Complete log(s): "  # how Snakemake names the file in which it keeps its log


def _last(log: list[str], lead: str) -> str | None:
    return next((line.removeprefix(lead).rstrip("\n") for line in reversed(log) if line.startswith(lead)), None)


def main(arguments: list[str]) -> int:
    if launcher.only_prints(arguments):
        os.execv(sys.executable, launcher.command(arguments))
    with exit_on_error():
        OS.set_up()
        try:
            with display.on_stderr() as progress:
                log = launcher.call(arguments, {}, progress.read)
        except launcher.StoppedError as error:
            tell(ERROR_PREFIX, str(error))
            return error.exit_code
        if report := _last(log, launcher.REPORT_LEAD):  # The workflow names it only where it is up to date.
            print(Path(report).with_name("summary.md").read_text(encoding="utf-8"))
            print(f"{launcher.REPORT_LEAD}{report}")
        if kept := _last(log, _LOG_LEAD):
            print(f"Snakemake's log: {kept}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
