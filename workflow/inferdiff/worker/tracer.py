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
# By number: whether it opens the file or only looks for it, and which argument is the path.
_CALLS = {
    "x86_64": {
        2: (True, 0), 257: (True, 1), 59: (True, 0),
        4: (False, 0), 21: (False, 0), 262: (False, 1), 269: (False, 1), 332: (False, 1),
    },
    "aarch64": {56: (True, 1), 221: (True, 0), 48: (False, 1), 79: (False, 1), 291: (False, 1)},
}  # fmt: skip
_RUNS_A_PROGRAM = (59, 221)


def _note(thread: int, uses: dict[str, set[str]]) -> None:
    with open(f"/proc/{thread}/syscall") as file:
        number, *words = file.read().split()
    call = _CALLS[platform.machine()].get(int(number))
    if call is None:
        return
    (opens, at), arguments = call, [int(word, 16) for word in words]
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as file:
        name = os.fsdecode(os.pread(file.fileno(), 4096, arguments[at]).partition(b"\0")[0])
    folder = ctypes.c_int(arguments[0]).value if at else _WORKING_DIRECTORY
    if name:
        start = f"/proc/{thread}/cwd" if folder == _WORKING_DIRECTORY else f"/proc/{thread}/fd/{folder}"
        writes = int(number) not in _RUNS_A_PROGRAM and arguments[at + 1] & (os.O_WRONLY | os.O_TRUNC)
        use = "sought" if not opens else "written" if writes else "read"
        uses[use].add(os.path.normpath(name if os.path.isabs(name) else os.path.join(os.readlink(start), name)))


def trace(action: Callable[[], None]) -> dict[str, list[str]] | None:
    """Runs the action in a fork. Returns the paths that it `read`, had `written` and `sought`, if that can be told."""
    libc = ctypes.CDLL(None)
    libc.ptrace.argtypes = [ctypes.c_long] * 4
    child = os.fork()
    if child == 0:
        try:
            if platform.machine() in _CALLS and libc.ptrace(_TRACEME, 0, 0, 0) == 0:
                os.kill(os.getpid(), signal.SIGSTOP)
                action()
        finally:
            os._exit(0)
    if not os.WIFSTOPPED(os.waitpid(child, 0)[1]):
        return None
    uses: dict[str, set[str]] = {"read": set(), "written": set(), "sought": set()}
    libc.ptrace(_SETOPTIONS, child, 0, _OPTIONS)
    libc.ptrace(_SYSCALL, child, 0, 0)
    while True:
        thread, status = os.waitpid(-1, _ALL_CHILDREN)
        if os.WIFSTOPPED(status):
            cause = os.WSTOPSIG(status)
            if cause == _AT_SYSCALL:
                with contextlib.suppress(OSError, ValueError, OverflowError):
                    _note(thread, uses)
            libc.ptrace(_SYSCALL, thread, 0, 0 if cause in (_AT_SYSCALL, signal.SIGTRAP, signal.SIGSTOP) else cause)
        elif thread == child:
            return {use: sorted(paths) for use, paths in uses.items()} if uses["read"] and not status else None
