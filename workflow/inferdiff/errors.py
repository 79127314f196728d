"""The errors that users see: one message, no traceback."""

import difflib
import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# `inferdiff` picks the lines that start like this out of Snakemake's log.
ERROR_PREFIX = "inferdiff: "
PROGRESS_PREFIX = "inferdiff | "


class UserError(Exception):
    """Says what happened, where, and what to do."""


class UnreadableModelError(UserError):
    """A model file that is there, but empty or damaged."""


class UnavailableError(Exception):
    """An environment or a target cannot be had here. That is a status, not a failed job."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(choices)}."


def progress(message: str) -> None:
    sys.stderr.write(f"{PROGRESS_PREFIX}{' '.join(message.split())}\n")  # in one write, as jobs share the stream


def _explain(error: OSError) -> str:
    where = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            f"{where}the disk is full. Free some space (`inferdiff clean` shows the cache's size), or point "
            "INFERDIFF_CACHE at a larger disk, and run again. Earlier results are kept."
        )
    if error.errno in (errno.EACCES, errno.EROFS):
        return f"{where}{error.strerror}. Check its permissions, or choose another folder."
    return f"{where}{error.strerror or error}."


@contextmanager
def exit_on_error(copy_to: Path | None = None) -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        message = _explain(error) if isinstance(error, OSError) else str(error)
        lines = "".join(f"{ERROR_PREFIX}{line}\n" for line in message.splitlines())
        sys.stderr.write(lines)  # in one write, so that two failing jobs don't mix
        if copy_to:  # a cluster job's stderr is far from the user's eyes
            with suppress(OSError), copy_to.open("a") as copy:
                copy.write(lines)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
