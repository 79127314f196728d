"""The errors that users see: one message, no traceback."""

import difflib
import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inferdiff import locations, secrets

# `inferdiff` picks the lines that start like this out of Snakemake's log.
ERROR_PREFIX = "inferdiff: "
PROGRESS_PREFIX = "inferdiff | "  # a task starts
PLANNED_PREFIX = "inferdiff + "  # so many more tasks are planned
BUDGET_PREFIX = "inferdiff ~ "  # the seconds that a planned task may take, and its title
FINISHED_PREFIX = "inferdiff - "  # a task has ended
WARNING_PREFIX = "inferdiff ! "
VERDICT_PREFIX = "inferdiff = "
CLUSTER_PREFIX = "inferdiff @ "  # news of the jobs on a cluster
JOBS_PREFIX = "inferdiff # "  # so many of Snakemake's jobs are done, of so many


class UserError(Exception):
    """Says what happened, where, and what to do."""


class UnreadableModelError(UserError):
    """A model file that is there, but empty or damaged."""


class NeedsHintError(UserError):
    """A model whose inputs cannot be settled without the user. Other models are still measured."""

    def __init__(self, message: str, shapes: dict[str, list[int | None]] | None = None) -> None:
        """With `shapes`, it is enough to find the sizes that are None, which trying them may do."""
        super().__init__(message)
        self.shapes = shapes or {}


class UnavailableError(Exception):
    """An environment or a target is not available here. That is a status, not a failed job."""

    def __init__(self, message: str, stand_in: str | None = None) -> None:
        super().__init__(message)
        self.stand_in = stand_in  # the next release that is available


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(choices)}."


def _lines(prefix: str, message: str) -> str:
    return "".join(f"{prefix}{line}\n" for line in message.splitlines())


def tell(prefix: str, message: str) -> None:
    sys.stderr.write(_lines(prefix, message))  # in one write, since jobs share the stream


def progress(message: str) -> None:
    tell(PROGRESS_PREFIX, " ".join(message.split()))


def _explain(error: OSError) -> str:
    where = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        if Path(str(error.filename)).name.startswith("inferdiff-") or error.filename == locations.scratch():
            return f"{where}the folder for temporary files is full. Free some space there, or set TMPDIR to another."
        return (
            f"{where}the disk is full. Free some space (`inferdiff clean` shows the cache's size), or point "
            "INFERDIFF_CACHE at a larger disk, and run again. Earlier results are kept."
        )
    if error.errno in (errno.EACCES, errno.EROFS):
        return f"{where}{error.strerror}. Check its permissions, or choose another folder."
    return f"{where}{error.strerror or error}."


@contextmanager
def exit_on_error(copy_to: Iterable[Path] = ()) -> Iterator[None]:
    try:
        yield
    except (UserError, secrets.MissingSecretError, OSError) as error:
        message = _explain(error) if isinstance(error, OSError) else str(error)
        lines = _lines(ERROR_PREFIX, secrets.scrub(message))
        sys.stderr.write(lines)  # in one write, so that two failing jobs don't mix
        for path in copy_to:  # a cluster job's stderr is far from the user's eyes
            with suppress(OSError), path.open("a", encoding="utf-8") as copy:
                copy.write(lines)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
