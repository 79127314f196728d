"""The user's own script. Each inference is one run of it, in a Python of its own."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from typing import IO, Any, Callable

import numpy as np

from inferdiff import exits
from inferdiff.worker import peaks
from inferdiff.worker.adapter import ProgramError, Tensors, UnavailableError
from inferdiff.worker.clock import Clock, Lap
from inferdiff.worker.program import Program, headline, locate

PRINTED = "printed"
_MOST_PRINTED_BYTES = 16 << 20


def _tail(file: IO[bytes], size: int) -> str:
    file.seek(max(os.fstat(file.fileno()).st_size - size, 0))
    return file.read().decode(errors="replace").replace(os.linesep, "\n")


class Script(Program, Clock):
    """It is its own clock too, since the work is done by its children."""

    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.is_timed = False  # Then its memory is not polled, which would take from its core.
        self.peak_bytes = 0
        self.work_s = self.queued_s = 0.0

    def load(self, inputs: Tensors, profile: bool = False) -> None:
        folder, module = locate(self.path, self.home)
        self.command = [sys.executable, *(["-m", module] if module else [self.path])]
        paths = [os.environ["PYTHONPATH"], *[folder] * bool(module), self.home]
        self.variables = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}

    def to_end(self, **options: Any) -> int:
        folder = tempfile.mkdtemp(dir=self.scratch)
        options["env"] = {**options["env"], **({} if self.is_timed else {peaks.VARIABLE: folder})}
        code = subprocess.call(self.command, **options)
        self.peak_bytes = max(self.peak_bytes, peaks.total_bytes(folder))
        return code

    def _run(self) -> str:
        with tempfile.TemporaryFile(dir=self.scratch) as printed, tempfile.TemporaryFile(
            dir=self.scratch
        ) as complaints:
            code = self.to_end(env=self.variables, cwd=self.home, stdout=printed, stderr=complaints)
            if code == 0:
                return _tail(printed, _MOST_PRINTED_BYTES)
            said = (_tail(complaints, 3000).strip() or _tail(printed, 3000).strip()).replace(self.home + os.sep, "")
        if exits.crash(code):
            raise ProgramError(f"{exits.crash(code)} ended it.\n{said}".strip(), "crashed")
        _, heading, frames = said.rpartition("Traceback (most recent call last):")
        lines = [line for line in (frames if heading else said).splitlines() if line[:1].strip()] or [""]
        last = lines[0] if heading else lines[-1]
        shown = heading + frames if heading else f"It printed:\n{said}" * bool(said)
        raise ProgramError(f"exit status {code}. {headline(last, frames)}\n{shown}".strip())

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        return self._run

    def time(self, call: Callable[[], Any]) -> Lap:
        self.work_s = self.queued_s = 0
        result, wall_s = super().time(call)[:2]
        if self.on_cuda:
            return Lap(result, wall_s)
        return Lap(result, max(wall_s - self.queued_s, 1e-9), self.work_s, self.queued_s)

    def name_outputs(self, result: str) -> Tensors:
        """What it says of its own environment has to differ between versions, and is no change."""
        own = {sys.prefix: "<environment>", sys.version.split()[0]: "<Python's version>"}
        own.update({note["version"]: "<version>" for note in self.notes("version")})
        for text, placeholder in own.items():
            result = re.sub(rf"(?<![\d.]){re.escape(text)}(?!\d)", placeholder, result)
        return {PRINTED: np.frombuffer(self.masked(result).encode(), np.uint8)}

    def cpu_layers(self, inputs: Tensors) -> list[str]:
        has_model_on_gpu, on_cpu = self.placed_models(self._run)
        if not has_model_on_gpu:
            raise UnavailableError("nothing proves that the script used the GPU, as it put no model there.")
        return on_cpu

    def take_peak_bytes(self) -> int:
        peak, self.peak_bytes = self.peak_bytes, 0
        return peak

    def failure(self, error: BaseException) -> str:
        return str(error)
