"""Lists the files that a program uses, from its system calls. Native code opens most models, unseen by Python."""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
import signal
from typing import Callable

_TRACEME, _SYSCALL, _SETOPTIONS = 0, 24, 0x4200
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x100000  # marks system calls, follows every child, and ends with us
_ALL_CHILDREN = 0x40000000
_AT_SYSCALL = signal.SIGTRAP | 0x80
_WORKING_DIRECTORY = -100
# By number: what it does, and which argument is the path. A file that it removes or renames is one that it seeks.
_CALLS = {
    "x86_64": {
        2: {"opens": 0}, 257: {"opens": 1}, 59: {"runs": 0}, 83: {"makes": 0}, 258: {"makes": 1},
        **{number: {"seeks": 0} for number in (4, 6, 21, 84, 87)},
        **{number: {"seeks": 1} for number in (262, 263, 269, 332)},
        82: {"seeks": 0, "makes": 1}, 264: {"seeks": 1, "makes": 3}, 316: {"seeks": 1, "makes": 3},
    },
    "aarch64": {
        56: {"opens": 1}, 221: {"runs": 0}, 34: {"makes": 1},
        **{number: {"seeks": 1} for number in (35, 48, 79, 291)},
        38: {"seeks": 1, "makes": 3}, 276: {"seeks": 1, "makes": 3},
    },
}  # fmt: skip
_RENAME = 82  # Both of its paths start at the working directory.


class _Uses:
    def __init__(self) -> None:
        self.paths: dict[str, set[str]] = {"read": set(), "written": set(), "made": set(), "sought": set()}
        self.was_there: dict[str, bool] = {}  # when it was first met

    def _add(self, deed: str, flags: int, path: str) -> None:
        was_there = self.was_there.setdefault(path, os.path.lexists(path))
        if not was_there and (deed == "makes" or flags & os.O_CREAT):
            self.paths["made"].add(path)
        if deed == "seeks" or flags & os.O_TMPFILE == os.O_TMPFILE:
            self.paths["sought"].add(path)
        elif deed != "makes":
            self.paths["written" if flags & (os.O_WRONLY | os.O_TRUNC) else "read"].add(path)

    def note(self, thread: int) -> None:
        with open(f"/proc/{thread}/syscall") as file:
            number, *words = file.read().split()
        for deed, at in _CALLS[platform.machine()].get(int(number), {}).items():
            arguments = [int(word, 16) for word in words]
            with open(f"/proc/{thread}/mem", "rb", buffering=0) as file:
                name = os.fsdecode(os.pread(file.fileno(), 4096, arguments[at]).partition(b"\0")[0])
            folder = ctypes.c_int(arguments[at - 1]).value if at and int(number) != _RENAME else _WORKING_DIRECTORY
            if name:
                start = f"/proc/{thread}/cwd" if folder == _WORKING_DIRECTORY else f"/proc/{thread}/fd/{folder}"
                path = name if os.path.isabs(name) else os.path.join(os.readlink(start), name)
                self._add(deed, arguments[at + 1] if deed == "opens" else 0, os.path.normpath(path))


def trace(action: Callable[[], None], seconds: float = 0) -> dict[str, list[str]] | None:
    """Runs the action in a fork. Returns the paths that it `read`, had `written`, `made` and `sought`, if we can tell.

    With `seconds`, it is ended after so long, and the list may be short of some.
    """
    libc = ctypes.CDLL(None)
    libc.ptrace.argtypes = [ctypes.c_long] * 4
    child = os.fork()
    if child == 0:
        try:
            if platform.machine() in _CALLS and libc.ptrace(_TRACEME, 0, 0, 0) == 0:
                os.kill(os.getpid(), signal.SIGSTOP)
                signal.setitimer(signal.ITIMER_REAL, seconds)
                action()
        finally:
            os._exit(0)
    if not os.WIFSTOPPED(os.waitpid(child, 0)[1]):
        return None
    uses = _Uses()
    libc.ptrace(_SETOPTIONS, child, 0, _OPTIONS)
    libc.ptrace(_SYSCALL, child, 0, 0)
    while True:
        thread, status = os.waitpid(-1, _ALL_CHILDREN)
        if os.WIFSTOPPED(status):
            cause = os.WSTOPSIG(status)
            if cause == _AT_SYSCALL:
                with contextlib.suppress(OSError, ValueError, OverflowError):
                    uses.note(thread)
            libc.ptrace(_SYSCALL, thread, 0, 0 if cause in (_AT_SYSCALL, signal.SIGTRAP, signal.SIGSTOP) else cause)
        elif thread == child:
            is_whole = uses.paths["read"] and (seconds or not status)
            return {use: sorted(paths) for use, paths in uses.paths.items()} if is_whole else None
