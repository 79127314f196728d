"""The processes of a measured environment: fresh ones, and forks of a warm worker."""

import contextlib
import ctypes
import os
import select
import signal
import socket
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from inferdiff import locations
from inferdiff.errors import UserError
from inferdiff.system import posix
from inferdiff.system.interface import BOOT, IMPORT_TIMEOUT_S, Ending
from inferdiff.system.linux import processes

_PROBE = "from inferdiff.worker.main import serve; serve(*map(int, sys.argv[2:]))"
_WORKER = "from inferdiff.worker.serve import warm; warm(int(sys.argv[2]), sys.argv[3])"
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
        [python, "-s", "-B", "-c", BOOT + program[0], locations.PACKAGE, *map(str, descriptors), *program[1:]],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=descriptors,
        start_new_session=True,  # Ctrl-C must not look like a crash of the model
        preexec_fn=set_up,
    )


class _Fork:
    """A child of a worker, with the methods of Popen that we use."""

    def __init__(self, worker: "_Worker", descriptors: Sequence[int]) -> None:
        self.worker, self.pid = worker, int(worker.ask("fork", descriptors))
        self.returncode: int | None = None

    def poll(self, flags: int = os.WNOHANG) -> int | None:
        if self.returncode is None and (answer := self.worker.ask(f"{self.pid} {flags}")) != "running":
            self.returncode = int(answer)
        return self.returncode

    def wait(self) -> int:
        return self.poll(0) or 0

    def send_signal(self, number: int) -> None:
        if self.returncode is None:
            os.kill(self.pid, number)


class _Child:
    def __init__(self, start: Callable[[list[int]], subprocess.Popen[bytes] | _Fork]) -> None:
        """`start` gets the child's ends of the two pipes."""
        (their_commands, self.commands), (self.answers, their_answers) = os.pipe(), os.pipe()
        self.process = start([their_commands, their_answers])
        self.pid = self.process.pid
        os.close(their_commands)
        os.close(their_answers)

    def send(self, line: bytes) -> None:
        with contextlib.suppress(BrokenPipeError), open(self.commands, "wb", closefd=False) as pipe:
            pipe.write(line)

    def receive(self, timeout_s: float) -> bytes | None:
        if select.select([self.answers], [], [], timeout_s)[0]:
            return os.read(self.answers, 1 << 20)
        return None if self.process.poll() is None else b""  # a child of the probe may hold the pipe open

    def ending(self) -> Ending:
        return posix.ending(self.process.wait())

    def _signal_all(self, number: int) -> None:
        """With its children. A new fork may have no process group of its own yet."""
        try:
            os.killpg(self.pid, number)
        except ProcessLookupError:
            self.process.send_signal(number)

    def pause(self, wait: bool = False) -> None:
        self._signal_all(signal.SIGSTOP)
        if wait:
            with contextlib.suppress(ChildProcessError):  # it has ended, or is a worker's child
                os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def resume(self) -> None:
        self._signal_all(signal.SIGCONT)

    def completed(self, snapshot: dict[str, int], with_children: bool) -> dict[str, int]:
        return snapshot

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.send_signal(signal.SIGKILL)  # a new fork may have no process group of its own yet
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.commands)
        os.close(self.answers)


class _Worker:
    """Its import goes on in the background until the first child is asked for."""

    def __init__(self, python: str, variables: dict[str, str], framework: str) -> None:
        self.control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self.process = _start(python, variables, [_WORKER, framework], [theirs.fileno()], subprocess.DEVNULL)
        self.imported: bool | None = None

    def is_ready(self) -> bool:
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

    def fork(self, output: IO[bytes]) -> _Child:
        return _Child(lambda pipes: _Fork(self, [*pipes, output.fileno()]))

    def close(self) -> None:
        self.control.close()
        self.process.kill()
        self.process.wait()


def start_child(python: str, variables: dict[str, str], output: IO[bytes], small_pages: bool) -> _Child:
    return _Child(lambda pipes: _start(python, variables, [_PROBE], pipes, output.fileno(), small_pages))


def start_worker(python: str, variables: dict[str, str], framework: str) -> _Worker:
    return _Worker(python, variables, framework)
