"""A script on Linux, which also tells its children's memory, its work, and its waits for a core."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from typing import Any

from inferdiff.worker import host, memory, script

_PR_SET_PDEATHSIG = 1
_POLL_S = 0.01


def _queued_s(pid: int) -> float:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/schedstat") as file:
        return int(file.read().split()[1]) / 1e9
    return 0


class Script(script.Script):
    def to_end(self, **options: Any) -> int:
        libc = host.libc()
        child = subprocess.Popen(
            self.command, preexec_fn=lambda: libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0), **options
        )
        child.returncode = code = self._wait(child.pid)
        return code

    def _wait(self, pid: int) -> int:
        """Returns its exit code, or the negated signal that ended it."""
        while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG * (not self.is_timed)):
            self.peak_bytes = max(self.peak_bytes, memory.children_bytes())
            time.sleep(_POLL_S)
        self.queued_s = _queued_s(pid)
        _, status, usage = os.wait4(pid, 0)
        self.peak_bytes = max(self.peak_bytes, usage.ru_maxrss << 10)  # exact, but of its largest process alone
        self.work_s = usage.ru_utime + usage.ru_stime
        return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
