"""What every system does alike."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

# The last is what Windows sends for Ctrl-Break, and when its console is closed.
_REQUESTS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


def print_in_utf8() -> None:
    """An older locale, or a pipe on Windows, would get an encoding that lacks our arrows."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


@contextmanager
def on_request_to_end(action: Any) -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays so."""
    before = {number: signal.getsignal(number) for number in _REQUESTS}

    def handle(number: int, _frame: object) -> None:
        for other in before:  # a closed terminal sends SIGHUP twice, and jobs take time to cancel
            signal.signal(other, signal.SIG_IGN)
        action(number)

    for number, handler in before.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error, OSError):
        return psutil.Process(pid).children(recursive=True)
    return []
