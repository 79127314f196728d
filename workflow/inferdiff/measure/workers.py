"""Starts the processes of a measured environment: fresh ones, and forks of a warm worker."""

import contextlib
import ctypes
import os
import select
import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from inferdiff import locations
from inferdiff.errors import UserError
from inferdiff.host import processes

IMPORT_TIMEOUT_S = 300
# Loads our package alone: the folder above it may be our own site-packages.
_BOOT = (
    "import sys; del sys.path[0]; package = sys.modules['inferdiff'] = type(sys)('inferdiff'); "
    "package.__path__ = [sys.argv[1]]; "
)
_PROBE = "from inferdiff.worker.main import serve; serve(*map(int, sys.argv[2:]))"
_WORKER = "from inferdiff.worker.serve import warm; warm(int(sys.argv[2]), sys.argv[3])"
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_THP_DISABLE = 41


def _start(
    python: str,
    variables: dict[str, str],
    program: Sequence[str],
    descriptors: Sequence[int],
    output: int,
    small_pages: bool = False,
) -> "subprocess.Popen[bytes]":
    def set_up() -> None:
        processes.die_with_parent()
        if small_pages:
            ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, 1, 0, 0, 0)
        with contextlib.suppress(OSError):  # if the kernel must kill, let it be the probe
            Path("/proc/self/oom_score_adj").write_text("1000")

    return subprocess.Popen(
        [python, "-s", "-B", "-c", _BOOT + program[0], locations.PACKAGE, *map(str, descriptors), *program[1:]],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=descriptors,
        start_new_session=True,  # Ctrl-C must not look like a crash of the model
        preexec_fn=set_up,
    )


def fresh(
    python: str, variables: dict[str, str], pipes: Sequence[int], output: int, small_pages: bool
) -> "subprocess.Popen[bytes]":
    return _start(python, variables, [_PROBE], pipes, output, small_pages)


class Worker:
    """Its import goes on in the background until the first fork is asked for."""

    def __init__(self, python: str, variables: dict[str, str], framework: str) -> None:
        self.control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self.process = _start(python, variables, [_WORKER, framework], [theirs.fileno()], subprocess.DEVNULL)
        self.imported: bool | None = None
        self.forks = 0
        self.successor: int | None = None

    def is_ready(self) -> bool:
        """False where the import failed. A fresh process then finds out why."""
        if self.imported is None:
            answered = select.select([self.control], [], [], IMPORT_TIMEOUT_S)[0]
            self.imported = bool(answered and self.control.recv(64))
        return self.imported

    def ask(self, request: str, descriptors: Sequence[int] = ()) -> str:
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self.control, [request.encode()], descriptors)
            if answer := self.control.recv(64):
                return answer.decode()
        raise UserError("a worker was stopped from outside. Run again.")

    def hand_over(self, pipes: Sequence[int], output: int) -> "subprocess.Popen[bytes]":
        """Returns the process that did the import, as a fresh probe. Its child goes on as the worker."""
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that the child becomes ours to wait for
        self.successor = int(self.ask("hand over", [*pipes, output]))
        return self.process

    def close(self) -> None:
        self.control.close()
        self.process.kill()
        self.process.wait()
        if self.successor:
            os.kill(self.successor, signal.SIGKILL)
            os.waitpid(self.successor, 0)


class Fork:
    """A child of a worker, with the methods of Popen that we use."""

    def __init__(self, worker: Worker, pipes: Sequence[int], output: int) -> None:
        self.worker = worker
        self.pid = int(worker.ask("fork", [*pipes, output]))
        self.returncode: int | None = None
        worker.forks += 1

    def _wait(self, flags: int) -> None:
        if self.returncode is None and (answer := self.worker.ask(f"{self.pid} {flags}")) != "running":
            self.returncode = int(answer)

    def poll(self) -> int | None:
        self._wait(os.WNOHANG)
        return self.returncode

    def wait(self) -> int:
        self._wait(0)
        return self.returncode or 0

    def send_signal(self, number: int) -> None:
        if self.returncode is None:
            os.kill(self.pid, number)


_SHARED: dict[tuple[object, ...], Worker] = {}


def shared(python: str, variables: dict[str, str], framework: str) -> Worker:
    """This process's worker for an environment."""
    key = (python, framework, *sorted(variables.items()))
    if key not in _SHARED:
        _SHARED[key] = Worker(python, variables, framework)
    return _SHARED[key]


def close_shared() -> None:
    while _SHARED:
        _SHARED.popitem()[1].close()
