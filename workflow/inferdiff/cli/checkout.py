"""What `./run` calls: Snakemake with the caller's flags and its own exit code, but with our progress."""

import argparse
import os
import sys
from pathlib import Path

from inferdiff import locations
from inferdiff.cli import display
from inferdiff.engine import launcher
from inferdiff.engine.folder import RunFolder
from inferdiff.errors import exit_on_error


def main(arguments: list[str]) -> int:
    if launcher.only_prints(arguments):
        os.execv(sys.executable, launcher.command(arguments))
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--directory", "-d", type=Path, default=Path())
    directory = parser.parse_known_args(arguments)[0].directory
    with exit_on_error():
        try:
            with display.on_stderr() as progress:
                log = launcher.call(arguments, {}, progress.read, directory)
        except launcher.StoppedError as error:
            print(f"inferdiff: {error}", file=sys.stderr)
            return error.exit_code
        # The workflow names the report only where the summary is this run's.
        for line in [line for line in log if line.startswith(launcher.REPORT_LEAD)][-1:]:
            print((directory / RunFolder().summary).read_text(encoding="utf-8"), line, sep="\n", end="")
        print(f"Snakemake's log: {(directory / locations.LOG).absolute()}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
