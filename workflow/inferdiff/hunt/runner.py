"""Runs generated models on one version, many in one process, and starts another process when that one dies."""

import os
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from inferdiff.hunt.generator.generate import TestCase
from inferdiff.probes.launch import Launch
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.names import Status
from inferdiff.stats.tensors import Arrays
from inferdiff.system import OS
from inferdiff.worker import screen

# A framework's caches and leaks grow with each model, and one model's stray write can harm a later one.
_MODELS_PER_PROCESS = 400
_POLL_S = 0.2  # how often a busy process's memory is checked, which costs as much as a small model
_CRASH_COST_S = 0.05  # a process that died cannot say how long it worked


class Seen(Struct):
    """What one version did with one model."""

    status: Status
    message: str = ""
    cpu_s: float = 0
    outputs: list[Any] = []  # for each feed, its arrays by name
    latency_s: float = 0
    peak_bytes: int = 0
    leak_bytes: float = 0  # for each inference
    load_leak_bytes: float = 0


class Work:
    """Counts the seconds that the search itself works, so that a busy machine makes it slower and no shallower."""

    def __init__(self) -> None:
        self._others_s = 0.0

    def start_from(self, spent_s: float) -> None:
        self._others_s = spent_s - time.process_time()

    def add(self, seconds: float) -> None:
        self._others_s += seconds

    @property
    def spent_s(self) -> float:
        return self._others_s + time.process_time()


class Stage:
    """The files of the model that is being examined. All versions read the same ones."""

    def __init__(self, folder: Path) -> None:
        self.model, self.inputs, self.outputs = (str(folder / name) for name in ("model.onnx", "inputs", "outputs"))
        self._example: object = None
        self._layouts: list[list[Any]] = []

    def request(self, test_case: TestCase) -> dict[str, Any]:
        example = test_case.example
        if example is not self._example:
            # New files, since a loaded model may map its own, and ext4 flushes a file that is overwritten.
            for path in (self.model, self.inputs):
                with suppress(FileNotFoundError):
                    os.unlink(path)
            with open(self.model, "wb") as file:
                file.write(example.model.SerializeToString())
            self._example, self._layouts = example, screen.write_arrays(self.inputs, example.feeds)
        model = {"path": self.model, "outputs": example.outputs, "threads": test_case.threads}
        return {"model": model, "feeds": [self.inputs, self._layouts], "output_file": self.outputs}


class Runner:
    def __init__(self, launch: Launch, stage: Stage, work: Work) -> None:
        self._launch, self._stage, self._work = launch, stage, work
        self._process: ProbeProcess | None = None
        self._models = 0

    def start(self) -> ProbeProcess:
        """Raises ProbeError if the version cannot be driven at all."""
        if self._process is None:
            process = ProbeProcess(self._launch, fork=True)
            process.poll_s = _POLL_S
            try:
                process.ready()
            except BaseException:
                process.close()
                raise
            self._process, self._models = process, 0
        return self._process

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def examine(self, test_case: TestCase, fresh: bool = False, **checks: int) -> Seen:
        """`checks` are those of the worker's `screen.examine`. A `fresh` process has run no other model."""
        if self._models >= (1 if fresh else _MODELS_PER_PROCESS):
            self.close()
        request, process = self._stage.request(test_case), self.start()
        self._models += 1
        process.resume()
        started = time.monotonic()
        try:
            seen = msgspec.convert(process.call("screen", **request, checks=checks), Seen)
        except ProbeError as error:
            self.close()
            waited_s = time.monotonic() - started
            self._work.add(min(waited_s, _CRASH_COST_S) if error.status == "crashed" else waited_s)
            return Seen(error.status, error.message)
        if test_case.threads > 1:
            process.pause()  # its idle threads would spin on the cores that the next version needs
        # Two threads can use more CPU time than passes, and a GPU works without using any.
        waited_s = time.monotonic() - started
        self._work.add(waited_s if self._launch.context.gpu else min(seen.cpu_s, waited_s))
        if seen.status == "ok":
            seen.outputs = screen.read_arrays(self._stage.outputs, seen.outputs)
            os.unlink(self._stage.outputs)
        return seen

    def examine_on_filled_memory(self, test_case: TestCase, byte: int) -> Seen:
        """In a process that has run no other model, and whose new memory holds this byte."""
        launch = msgspec.structs.replace(self._launch, variables=self._launch.variables | OS.filling_memory(byte))
        with closing(Runner(launch, self._stage, self._work)) as runner:
            return runner.examine(test_case)

    def outputs(self, test_case: TestCase) -> list[Arrays] | None:
        seen = self.examine(test_case)
        return seen.outputs if seen.status == "ok" else None
