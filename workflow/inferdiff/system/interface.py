"""What inferdiff needs of an operating system. `linux/` provides all of it, and so does `portable/` for any system."""

import subprocess
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, Protocol

import psutil

IMPORT_TIMEOUT_S = 300
CHOICE, PORTABLE = "INFERDIFF_SYSTEM", "portable"  # a variable, and the value with which Linux uses `portable/` too
# Starts a probe's Python. It loads our package alone: the folder above it may be our own site-packages.
BOOT = (
    "import sys; del sys.path[0]; package = sys.modules['inferdiff'] = type(sys)('inferdiff'); "
    "package.__path__ = [sys.argv[1]]; "
)


class Ending(NamedTuple):
    """`stopped` is a request from outside to end, and `killed` is what the system does when memory runs out."""

    kind: Literal["stopped", "killed", "crashed"]
    cause: str


class Child(Protocol):
    """A probe's process in a measured environment. It never outlives us."""

    pid: int

    def send(self, line: bytes) -> None: ...
    def receive(self, timeout_s: float) -> bytes | None:
        """A part of its answer. It is None if nothing came in time, and empty once the process has ended."""

    def ending(self) -> Ending: ...
    def pause(self, wait: bool = False) -> None:
        """With `wait`, it returns once every thread has stopped."""

    def resume(self) -> None: ...
    def completed(self, snapshot: dict[str, int], with_children: bool) -> dict[str, int]:
        """Adds the figures of memory that the process cannot tell of itself."""

    def close(self) -> None: ...


class Worker(Protocol):
    """Has imported a framework, so that a child starts faster."""

    def is_ready(self) -> bool:
        """Waits for the import. False where that failed; a fresh child then finds out why."""

    def fork(self, output: IO[bytes]) -> Child: ...
    def close(self) -> None: ...


class System(Protocol):
    # The machine
    def set_up(self) -> None:
        """Each of our programs calls this first. It makes the output UTF-8, and refuses too old a system."""

    def description(self) -> str: ...
    def cpu(self) -> str:
        """Its name, and the instruction sets by which frameworks choose their kernels."""

    def allowed_cores(self) -> set[int]: ...
    def physical_core(self, core: int) -> str:
        """The same for the hardware threads of one core."""

    def cpu_quota(self) -> float | None:
        """In cores."""

    def memory_limits(self) -> list[int]:
        """In bytes, those of the containers that we run in."""

    def room_within_limits(self) -> list[int]: ...
    def resets_peaks(self) -> bool:
        """Whether each phase of a probe can have a peak of its own."""

    def cpu_use(self) -> tuple[float, float, float] | None:
        """In seconds so far: the allowed cores' work, what a hypervisor took of them, and our own part of the work."""

    def swapped_bytes(self) -> int: ...

    # Other processes
    def start_child(self, python: str, variables: dict[str, str], output: IO[bytes], small_pages: bool) -> Child: ...
    def start_worker(self, python: str, variables: dict[str, str], framework: str) -> Worker | None:
        """None where the system cannot fork."""

    def start(self, command: Sequence[str | Path], apart: bool = False, **options: Any) -> subprocess.Popen[Any]:
        """A program that never outlives us. One that is `apart` does not get the terminal's Ctrl-C."""

    def interrupt(self, pid: int) -> None:
        """Gives Ctrl-C to a program that was started apart, and to its children."""

    def lines(self, stream: IO[str]) -> Iterable[str]:
        """Reads a pipe in such a way that Ctrl-C ends the wait."""

    def join(self, words: Iterable[str]) -> str:
        """A command as this system's shell takes it."""

    def shell_line(self, variables: dict[str, str], words: Iterable[str]) -> str:
        """A command with variables of its own. Arguments may be added to it."""

    def descendants(self, pid: int) -> list[psutil.Process]: ...
    def ending(self, code: int) -> Ending: ...
    def confine(self, pid: int, cores: Sequence[int]) -> None: ...
    def run_times(self, pid: int) -> dict[int, int]:
        """The nanoseconds that each thread has run."""

    def spread(self, pid: int, earlier: dict[int, int], cores: Sequence[int]) -> None:
        """Gives each thread that has worked since `earlier` a core of its own."""

    def waited_for_core_s(self, pid: int) -> float:
        """How long its main thread was ready to run while other programs had the cores."""

    def private_bytes(self, pid: int) -> tuple[int, int]:
        """Its resident memory without libraries and other mapped files: now, and at its peak. What is unknown is 0."""

    def library_bytes(self, pid: int) -> int: ...
    def major_faults(self, pid: int) -> int: ...

    # This process
    def die_with_parent(self) -> None: ...
    def on_request_to_end(self, action: Any) -> AbstractContextManager[None]:
        """Calls `action` with the signal's number, once, where the system or a closed terminal asks us to end."""

    def within(self, room_bytes: int, cpu_s: float | None = None) -> AbstractContextManager[None]:
        """Raises MemoryError for an allocation beyond the room, and TimeoutError after that much CPU time."""

    def prime(self, size_bytes: int) -> None:
        """Touches that much memory and frees it."""

    def filling_memory(self, byte: int) -> dict[str, str]:
        """The variables with which a child's new memory holds this byte, so that a read before a write shows."""

    # Files
    def lock(self, file: IO[Any], shared: bool = False, wait: bool = True) -> bool:
        """Holds until the file is closed or we end, even by a kill. False if it is taken and we do not wait."""

    def file_in_memory(self, text: str) -> AbstractContextManager[str]:
        """The path of a file that is on no disk, for a tool that reads credentials only from a file."""

    def system_folders(self) -> tuple[str, ...]:
        """Those whose files are the machine's, and no part of a user's program."""

    def uncache(self, path: Path) -> None: ...
    def linked_libraries(self, files: list[str], variables: dict[str, str]) -> list[str]: ...
