"""The processes of a measured environment. Each is a fresh start of Python, and talks over its standard streams."""

import queue
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from typing import IO

import psutil

from inferdiff import locations
from inferdiff.system.common import descendants
from inferdiff.system.interface import BOOT, CHOICE, IMPORT_TIMEOUT_S, PORTABLE, Ending

if sys.platform == "win32":
    from inferdiff.system.portable import windows as own
else:
    from inferdiff.system.portable import unix as own

_GREETING = "inferdiff's probe is "
_PROBE = f"from inferdiff.worker.host import take_streams; pipes = take_streams({_GREETING!r}); "
_PROBE += "from inferdiff.worker.main import serve; serve(*pipes)"
_SAME_FAMILY_S = 2  # finding a process's children reads every process of the machine


class _Child:
    def __init__(self, python: str, variables: dict[str, str], output: IO[bytes]) -> None:
        command = [python, "-s", "-B", "-c", BOOT + _PROBE, str(locations.PACKAGE)]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        self.held = ExitStack()
        self.process = self.held.enter_context(
            own.start_probe(command, env=variables | {CHOICE: PORTABLE}, stderr=output, bufsize=-1, **pipes)
        )
        self.answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()
        self.pid = self._greet(output)
        self.paused: list[psutil.Process] = []
        self.family: list[psutil.Process] = []
        self.family_until = 0.0

    def _read(self) -> None:
        """Windows cannot wait for a pipe with a time limit."""
        with suppress(OSError, ValueError):
            for line in self.process.stdout or ():
                self.answers.put(line)
        self.answers.put(b"")

    def _greet(self, output: IO[bytes]) -> int:
        """A `python.exe` may only launch the real one, so the probe says which process it is."""
        for _ in range(IMPORT_TIMEOUT_S):
            while line := self.receive(1):
                printed, greeted, pid = line.partition(_GREETING.encode())
                output.write(printed)
                if greeted:
                    return int(pid)
            if line is not None:
                break
        return self.process.pid

    def send(self, line: bytes) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):
            self.process.stdin.write(line)
            self.process.stdin.flush()

    def receive(self, timeout_s: float) -> bytes | None:
        try:
            return self.answers.get(timeout=timeout_s)
        except queue.Empty:
            return None if self.process.poll() is None else b""  # a child of the probe may hold the pipe open

    def ending(self) -> Ending:
        return own.probe_ending(self.process.wait())

    def pause(self, wait: bool = False) -> None:
        """Windows counts how often a process was paused, so that happens once."""
        if self.paused:
            return
        with suppress(psutil.Error):
            if time.monotonic() > self.family_until:
                self.family = [psutil.Process(self.pid), *descendants(self.pid)]
                self.family_until = time.monotonic() + _SAME_FAMILY_S
        for member in self.family:
            with suppress(psutil.Error):
                member.suspend()
                self.paused.append(member)

    def resume(self) -> None:
        while self.paused:
            with suppress(psutil.Error):
                self.paused.pop().resume()

    def completed(self, snapshot: dict[str, int], with_children: bool) -> dict[str, int]:
        """All resident memory counts as its own. A page that it shares with a child counts twice."""
        process, resident, children = psutil.Process(self.pid), 0, 0
        counts = {}
        with suppress(psutil.Error):  # It has died, which the next command finds out.
            resident = process.memory_info().rss
            handles = getattr(process, "num_handles" if sys.platform == "win32" else "num_fds")()
            counts = {"threads": process.num_threads(), "descriptors": handles}
        for child in descendants(self.pid) if with_children else ():
            with suppress(psutil.Error):
                children += child.memory_info().rss
        found = {"resident_bytes": resident + children, "anonymous_bytes": resident + children} | snapshot
        found["peak_bytes"] = max(snapshot["peak_bytes"] + children, found["resident_bytes"])
        return found | {name: count for name, count in counts.items() if count}  # Wine says 0

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError):  # what it had not read yet
            self.held.close()
        self.process.wait()


def start_child(python: str, variables: dict[str, str], output: IO[bytes], small_pages: bool) -> _Child:
    return _Child(python, variables, output)


def start_worker(python: str, variables: dict[str, str], framework: str) -> None:
    return None
