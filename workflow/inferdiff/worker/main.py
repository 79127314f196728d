"""Answers the supervisor's commands, one line of JSON for each."""

from __future__ import annotations

import gc
import importlib
import json
import os
import sys
import time
import traceback
from typing import Any, Callable

from inferdiff.worker import memory

# An error in any other command is our fault, and must not become the model's status.
_FRAMEWORK_COMMANDS = ("start", "read_inputs", "load", "infer", "repeat", "profile", "cpu_layers", "release")


class Probe:
    def __init__(self) -> None:
        self.inputs: dict[str, Any] = {}
        self.run: Callable[[], Any] | None = None
        self.result: Any = None
        self.steps = 0

    def start(self, setup: dict[str, Any]) -> str:
        Probe.__init__(self)  # a process can be started again, on another model
        self.setup = setup
        self.adapter = importlib.import_module(f"inferdiff.frameworks.{setup['framework']}.adapter").Framework(setup)
        if self.adapter.on_cuda:
            from inferdiff.worker import driver

            driver.create_context()
        gc.freeze()  # later collections then skip all that the imports made
        return str(self.adapter.version)

    def scatter_heap(self) -> None:
        memory.scatter_heap()

    def read_inputs(self, batch: int | None) -> int:
        from inferdiff.worker import tensors

        for name, path in self.setup["inputs"].items():
            self.inputs[name] = tensors.read(path, batch if name in self.setup["batched"] else None)
        return sum(array.nbytes for array in self.inputs.values())

    def load(self, profile: bool = False) -> float:
        started = time.perf_counter()
        self.adapter.load(self.inputs, profile)
        seconds = time.perf_counter() - started
        self.run = self.adapter.bind(self.inputs)
        return seconds

    def infer(self, count: int = 1, seconds: float = 0.5, unmeasured: int = 0) -> dict[str, Any]:
        """Up to `count` inferences; none starts after `seconds`."""
        run, clock = self.run, time.perf_counter
        assert run is not None
        started = clock()
        for _ in range(unmeasured):
            self.result = run()
        unmeasured_s = clock() - started
        samples = []
        cpu = time.process_time()
        deadline = clock() + seconds
        for _ in range(count):
            started = clock()
            self.result = run()
            ended = clock()
            samples.append(ended - started)
            if ended > deadline:
                break
        cpu = time.process_time() - cpu
        return {"cpu_s": cpu, "unmeasured_s": unmeasured_s, "samples_s": [round(sample, 9) for sample in samples]}

    def repeat(self, count: int, loads: bool, largest: dict[str, list[int]], seconds: float = 0.5) -> int:
        """Inferences, or whole cycles of load, inference and release, that keep nothing of their own."""
        from inferdiff.worker import tensors

        deadline = time.perf_counter() + seconds
        done = 0
        while done < count and (not done or time.perf_counter() < deadline):
            if loads:
                self.load()
            self.steps += 1
            self.adapter.bind(tensors.reshaped(self.inputs, largest, self.steps))()
            if loads:
                self.release()
            done += 1
        return done

    def profile(self, least: int, most: int, seconds: float) -> Any:
        deadline = time.perf_counter() + seconds
        counts = iter(range(most + 1))

        def more() -> bool:
            done = next(counts)
            return done < least or (done < most and time.perf_counter() < deadline)

        return self.adapter.profile(self.inputs, more)

    def cpu_layers(self) -> Any:
        return self.adapter.cpu_layers(self.inputs)

    def in_effect(self) -> Any:
        return self.adapter.in_effect()

    def store_outputs(self, folder: str) -> dict[str, Any]:
        from inferdiff.worker import tensors

        return tensors.store(self.adapter.name_outputs(self.result), folder)

    def release(self) -> None:
        self.run = self.result = None
        self.adapter.release()
        gc.collect()

    def snapshot(self, trim: bool = False) -> dict[str, int]:
        return memory.snapshot(trim)


def _answer(probe: Probe, command: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"value": getattr(probe, command)(**arguments)}
    except Exception as error:
        traceback.print_exc()
        name = type(error).__name__
        if name == "UnavailableError":
            return {"error": "unavailable", "message": str(error)}
        kind = "failed" if command in _FRAMEWORK_COMMANDS else "fault"
        message = str(error).strip() if name == "error" else f"{name}: {error}".strip()
        return {"error": kind, "message": message, "errno": getattr(error, "errno", None)}


def serve(commands_fd: int, answers_fd: int) -> None:
    """Pipes of its own, since frameworks write to stdout."""
    probe = Probe()
    with open(commands_fd) as commands, open(answers_fd, "w") as answers:
        for line in commands:
            answer = _answer(probe, *json.loads(line))
            sys.stdout.flush()
            answers.write(json.dumps(answer) + "\n")
            answers.flush()
    os._exit(0)
