"""What Linux and macOS do alike."""

import fcntl
import os
import shlex
import signal
from collections.abc import Iterable
from typing import IO, Any

from inferdiff.system.interface import Ending


def lock(file: IO[Any], shared: bool = False, wait: bool = True) -> bool:
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True


def interrupt(pid: int) -> None:
    os.killpg(pid, signal.SIGINT)


def ending(code: int) -> Ending:
    if code >= 0:
        return Ending("crashed", f"exit code {code}")
    cause = f"{signal.Signals(-code).name} ({signal.strsignal(-code)})"
    if -code in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        return Ending("stopped", cause)
    return Ending("killed" if -code == signal.SIGKILL else "crashed", cause)


def lines(stream: IO[str]) -> Iterable[str]:
    return stream


def join(words: Iterable[str]) -> str:
    return shlex.join(words)


def shell_line(variables: dict[str, str], words: Iterable[str]) -> str:
    return "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items()) + f"exec {join(words)}"
