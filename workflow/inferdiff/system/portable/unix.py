"""The rules of macOS for processes. Linux follows them too where it is made to use `portable/`."""

import os
import platform
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from inferdiff.errors import UserError
from inferdiff.system import common, posix
from inferdiff.system.interface import Ending

_DARWIN_OF_MACOS_13 = 22
# Linux hands a process's peak of memory on to the program that it starts. A shell in between has next to none.
_BETWEEN = ["/bin/sh", "-c", '"$@"; exit $?', "sh"] if sys.platform == "linux" else []
_BY_SIGNAL = 128  # what a shell adds to a signal's number


def set_up() -> None:
    """It goes by the kernel's number, since some Pythons are told that every macOS is 10.16."""
    common.print_in_utf8()
    if sys.platform == "darwin" and int(platform.release().partition(".")[0]) < _DARWIN_OF_MACOS_13:
        raise UserError("this macOS is not supported. Use macOS 13 or later.")


def description() -> str:
    kernel = f"{platform.system()} {platform.release()}"
    return f"macOS ({kernel})" if sys.platform == "darwin" else f"{kernel}, measured the portable way"


@cache
def cpu() -> str:
    name = subprocess.getoutput("/usr/sbin/sysctl -n machdep.cpu.brand_string") if sys.platform == "darwin" else "a CPU"
    return f"{name} ({platform.machine()})"


def cpu_use() -> tuple[float, float, float]:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system, 0, sum(os.times()[:4])


class _Guarded(subprocess.Popen[Any]):
    """A shell waits on a pipe from us, and ends the program if we end without a word."""

    def __init__(self, command: Sequence[str | Path], apart: bool, **options: Any) -> None:
        super().__init__(command, process_group=0 if apart else None, **options)
        self.apart = apart
        self.guard = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r word || kill -s KILL -- "$0"', str(-self.pid if apart else self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def kill(self) -> None:
        if self.apart:
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group that has ended
                os.killpg(self.pid, signal.SIGKILL)
        super().kill()

    def __exit__(self, *error: Any) -> None:
        try:
            super().__exit__(*error)
        finally:
            self.guard.communicate(b"" if self.poll() is None else b"\n")


def start(command: Sequence[str | Path], apart: bool = False, **options: Any) -> subprocess.Popen[Any]:
    return _Guarded(command, apart, **options)


def start_probe(command: list[str], **options: Any) -> subprocess.Popen[Any]:
    return start([*_BETWEEN, *command], apart=True, **options)


def probe_ending(code: int) -> Ending:
    is_signal = _BETWEEN and 0 < code - _BY_SIGNAL < signal.SIGSYS
    return posix.ending(_BY_SIGNAL - code if is_signal else code)


def die_with_parent() -> None:
    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()
