"""Sets up our own process, and starts children that never outlive it."""

import atexit
import ctypes
import errno
import gc
import os
import resource
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)


def collect_rarely() -> None:
    """A large plan makes millions of objects and next to no cycles, so collecting would take a third of its time."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # spares the last collection, on the way out


@contextmanager
def growing_by_at_most(room_bytes: int) -> Iterator[None]:
    """Within this, an allocation beyond the room raises MemoryError, where it could have taken the whole machine."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    mapped_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    most = min([mapped_bytes + room_bytes, *(limit for limit in limits if limit != resource.RLIM_INFINITY)])
    resource.setrlimit(resource.RLIMIT_AS, (most, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def die_with_parent() -> None:
    _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    cwd: Path | None = None,
    timeout_s: float | None = None,
) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        command,
        input=stdin,
        env=env,
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout_s,
        preexec_fn=die_with_parent,
    )
    if done.returncode and os.strerror(errno.ENOSPC) in done.stderr:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return done


def last_lines(text: str, count: int = 8) -> str:
    return "\n".join(line[:1000] for line in text.strip().splitlines()[-count:])
