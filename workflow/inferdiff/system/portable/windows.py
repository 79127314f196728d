"""The rules of Windows for processes, locks and the console."""

import sys

assert sys.platform == "win32"

import ctypes
import msvcrt
import os
import platform
import queue
import re
import signal
import subprocess
import threading
import time
import winreg
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ctypes import wintypes
from functools import cache
from pathlib import Path
from typing import IO, Any

import psutil

from inferdiff import exits
from inferdiff.errors import UserError
from inferdiff.system import common
from inferdiff.system.interface import Ending

_KERNEL = ctypes.WinDLL("kernel32", use_last_error=True)
_KERNEL.CreateJobObjectW.restype = _KERNEL.GetCurrentProcess.restype = wintypes.HANDLE
_NO_DIALOGS = 0x1 | 0x2 | 0x8000  # for a critical error, a crash or a missing file
_EXTENDED_LIMITS = 9
_END_WITH_THE_JOB = 0x2000 | 0x400  # once its last handle is closed, and at a crash, without a report
_AT_ONCE, _EXCLUSIVE = 0x1, 0x2
_IS_LOCKED = 33
_POLL_S = 0.05


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which we set one field."""

    _fields_ = [("times", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("rest", ctypes.c_uint64 * 15)]


def _job_of(process: int) -> wintypes.HANDLE:
    """The process, and all that it starts, end when this handle is closed. That happens at our own end too."""
    job, limits = wintypes.HANDLE(_KERNEL.CreateJobObjectW(None, None)), _Limits(flags=_END_WITH_THE_JOB)
    _KERNEL.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
    _KERNEL.AssignProcessToJobObject(job, wintypes.HANDLE(process))
    return job


@cache
def set_up() -> None:
    """Children inherit the first two."""
    _KERNEL.SetErrorMode(_NO_DIALOGS)
    _job_of(_KERNEL.GetCurrentProcess())
    common.print_in_utf8()


def die_with_parent() -> None:
    """The parent's `set_up` has seen to that."""


def description() -> str:
    return f"Windows {platform.version()}"


@cache
def cpu() -> str:
    with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"HARDWARE\DESCRIPTION\System\CentralProcessor\0") as key:
        return f"{winreg.QueryValueEx(key, 'ProcessorNameString')[0].strip()} ({platform.machine()})"


def cpu_use() -> None:
    """The time of children that have ended is not counted, so ours cannot be told from others'."""


class _InJob(subprocess.Popen[Any]):
    def __init__(self, command: Sequence[str | Path], apart: bool, **options: Any) -> None:
        super().__init__(command, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP * apart, **options)
        self.job = _job_of(int(self._handle))

    def kill(self) -> None:
        _KERNEL.TerminateJobObject(self.job, 1)
        super().kill()

    def __exit__(self, *error: Any) -> None:
        try:
            super().__exit__(*error)
        finally:
            _KERNEL.CloseHandle(self.job)


def start(command: Sequence[str | Path], apart: bool = False, **options: Any) -> subprocess.Popen[Any]:
    set_up()
    return _InJob(command, apart, **options)


def start_probe(command: list[str], **options: Any) -> subprocess.Popen[Any]:
    return start(command, apart=True, **options)


def interrupt(pid: int) -> None:
    """Only Ctrl-Break can be sent to one group, and only where there is a console."""
    with suppress(OSError, SystemError, psutil.Error):
        os.kill(pid, signal.CTRL_BREAK_EVENT)
        psutil.Process(pid).wait(10)
    with suppress(psutil.Error):
        psutil.Process(pid).kill()


def ending(code: int) -> Ending:
    cause = exits.crash(code) or f"exit code {code}"
    return Ending("stopped" if code == exits.CTRL_C else "killed" if code == exits.NO_MEMORY else "crashed", cause)


probe_ending = ending


def lines(stream: IO[str]) -> Iterator[str]:
    arrived: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read() -> None:
        with suppress(ValueError):  # It was closed.
            for line in stream:
                arrived.put(line)
        arrived.put("")

    threading.Thread(target=read, daemon=True).start()
    while True:
        with suppress(queue.Empty):
            if not (line := arrived.get(timeout=0.25)):
                return
            yield line


def _quoted(word: str) -> str:
    """Between quotes, cmd.exe gives no meaning to & | < > ^ ( ). A doubled quote keeps it between them."""
    if re.fullmatch(r"[\w.:/\\=+-]+", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def join(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def shell_line(variables: dict[str, str], words: Iterable[str]) -> str:
    if os.getcwd().startswith("\\\\"):
        raise UserError(
            f"{os.getcwd()}: cmd.exe cannot work in a network folder. Give it a drive letter with `net use`."
        )
    return "".join(f'set "{name}={value}" && ' for name, value in variables.items()) + join(words)


def lock(file: IO[Any], shared: bool = False, wait: bool = True) -> bool:
    """It asks again and again, since Ctrl-C would not end a wait within Windows."""
    handle, overlapped = wintypes.HANDLE(msvcrt.get_osfhandle(file.fileno())), (ctypes.c_uint64 * 4)()
    while not _KERNEL.LockFileEx(handle, _AT_ONCE | (0 if shared else _EXCLUSIVE), 0, 1, 0, overlapped):
        if (error := ctypes.get_last_error()) != _IS_LOCKED:
            raise ctypes.WinError(error)
        if not wait:
            return False
        time.sleep(_POLL_S)
    return True
