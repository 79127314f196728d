"""Names the way in which a process ended. Probes use this too, so it suits Python 3.7."""

from __future__ import annotations

import signal

CTRL_C = 0xC000013A
NO_MEMORY = 0xC0000017
_FIRST_EXCEPTION = 0x80000000
_WINDOWS = {
    0x80000003: "EXCEPTION_BREAKPOINT",
    0xC0000005: "EXCEPTION_ACCESS_VIOLATION",
    0xC0000006: "EXCEPTION_IN_PAGE_ERROR",
    NO_MEMORY: "STATUS_NO_MEMORY",
    0xC000001D: "EXCEPTION_ILLEGAL_INSTRUCTION",
    0xC000008E: "EXCEPTION_FLT_DIVIDE_BY_ZERO",
    0xC0000094: "EXCEPTION_INT_DIVIDE_BY_ZERO",
    0xC0000095: "EXCEPTION_INT_OVERFLOW",
    0xC00000FD: "EXCEPTION_STACK_OVERFLOW",
    0xC0000135: "STATUS_DLL_NOT_FOUND",
    0xC0000139: "STATUS_ENTRYPOINT_NOT_FOUND",
    CTRL_C: "STATUS_CONTROL_C_EXIT",
    0xC0000374: "STATUS_HEAP_CORRUPTION",
    0xC0000409: "STATUS_STACK_BUFFER_OVERRUN",  # which is also how `abort` ends
    0xE06D7363: "an uncaught C++ exception",
}


def crash(code: int) -> str | None:
    """The signal or the exception of Windows that an exit code stands for, if it stands for one."""
    if code >= _FIRST_EXCEPTION:
        return f"{_WINDOWS.get(code, 'an exception')} (0x{code:08X})"
    return signal.Signals(-code).name if code < 0 else None
