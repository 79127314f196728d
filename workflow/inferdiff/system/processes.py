"""Sets up our own process, and runs other programs."""

import atexit
import errno
import gc
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from inferdiff.system import OS


def collect_rarely() -> None:
    """A large plan makes millions of objects and next to no cycles, so collecting would take a third of its time."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # spares the last collection, on the way out


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    cwd: Path | None = None,
    timeout_s: float | None = None,
) -> subprocess.CompletedProcess[str]:
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with OS.start(command, False, env=env, cwd=cwd, encoding="utf-8", errors="replace", **pipes) as process:
        try:
            printed = process.communicate(stdin, timeout_s)
        finally:
            process.kill()
    done = subprocess.CompletedProcess(command, process.returncode, *printed)
    if done.returncode and os.strerror(errno.ENOSPC) in done.stderr:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return done


def last_lines(text: str, count: int = 8) -> str:
    return "\n".join(line[:1000] for line in text.strip().splitlines()[-count:])
