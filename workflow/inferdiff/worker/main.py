"""Answers the supervisor's commands, one line of JSON for each."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import sys
import time
import traceback
from typing import TYPE_CHECKING, Any, Callable

from inferdiff.worker import host
from inferdiff.worker.clock import Clock

if not host.IS_PORTABLE:
    from inferdiff.worker import memory
    from inferdiff.worker.stopwatch import Watcher

if TYPE_CHECKING:
    from inferdiff.worker.player import Player

# An error in any other command is our fault, and must not become the model's status.
_FRAMEWORK_COMMANDS = (
    *("start", "read_inputs", "feed", "load", "release"),
    *("infer", "run_sample", "run_numbered", "run_step", "repeat", "profile", "cpu_layers", "passes", "commit"),
    *("add_callers", "burst"),
)


def _traced(action: Callable[[], None], seconds: float = 0) -> dict[str, list[str]] | None:
    if host.IS_PORTABLE:
        return None
    from inferdiff.worker import tracer

    return tracer.trace(action, seconds)


class Probe:
    """NumPy is imported only with the framework, so that its memory and time count as the import's."""

    def __init__(self) -> None:
        self._player: Player | None = None
        self.kept: list[Any] = []
        self.repeater: Any = None
        self.clock = Clock()
        self.watcher: Watcher | None = None
        self.program: Any = None  # the adapter, where that runs a function or a script
        self.script: Any = None
        self.home = os.getcwd()  # which a program may leave

    @property
    def player(self) -> Player:
        assert self._player is not None, "no model is loaded"
        return self._player

    @property
    def inputs(self) -> dict[str, Any]:
        return self.workload.as_fed(self.workload.first)

    def start(self, setup: dict[str, Any]) -> str:
        self.setup = setup
        if setup["format"] == "script":
            name = "inferdiff.worker.script" if host.IS_PORTABLE else "inferdiff.worker.watched_script"
            self.clock = self.program = self.script = importlib.import_module(name).Script(setup)
        elif setup["format"] == "function":
            self.program = importlib.import_module("inferdiff.worker.program").Function(setup)
        module = f"inferdiff.frameworks.{setup['framework']}.adapter"
        self.adapter = self.program or importlib.import_module(module).Framework(setup)
        if self.adapter.on_cuda and not self.script:
            from inferdiff.worker import driver

            driver.create_context()
        gc.freeze()  # later collections then skip all that the imports made
        return str(self.adapter.version)

    def scatter(self, seed: int) -> None:
        from inferdiff.worker import layout

        layout.scatter(self.setup["threads"], seed)
        if not self.program:
            self.workload.first = {name: layout.moved(array) for name, array in self.workload.first.items()}

    def read_inputs(self, batch: int | None) -> int:
        """A batch of another size repeats the first inference alone."""
        from inferdiff.worker import tensors
        from inferdiff.worker.workload import Workload

        if self.program:
            self.workload: Workload = importlib.import_module("inferdiff.worker.program").Samples(self.setup["folder"])
            return 0
        paths, batched = self.setup["inputs"], self.setup["batched"]
        first = {name: tensors.read(path, batch if name in batched else None) for name, path in paths.items()}
        self.workload = Workload(first, os.path.dirname(next(iter(paths.values()), "")) or None)
        if batch is not None:
            self.workload = self.workload.only(first)
        return sum(array.nbytes for array in first.values())

    def feed(self, inputs: dict[str, str]) -> None:
        """Replaces the workload by these files. A loaded model stays loaded."""
        from inferdiff.worker import tensors
        from inferdiff.worker.player import Player

        self.workload = self.workload.only({name: tensors.read(path, None) for name, path in inputs.items()})
        self._player = self._player and Player(self.adapter, self.workload)

    def choose_clock(self, cores: int) -> None:
        """With no `cores`, the time that it waits for one counts too.

        A later call goes by the threads that have worked since the call before.
        """
        if self.script:
            self.script.is_timed = True
        elif not host.IS_PORTABLE:
            earlier, self.watcher = self.watcher, Watcher()
            self.clock = (earlier or self.watcher).clock(cores, has_watched=bool(earlier))

    def load(self, profile: bool = False) -> float:
        from inferdiff.worker.player import Player

        inputs = self.inputs
        self.adapter.seed(self.setup.get("seed", 0))
        seconds = self.clock.time(lambda: self.adapter.load(inputs, profile))[1]
        self._player = Player(self.adapter, self.workload)
        return seconds

    def infer(
        self, count: int = 1, seconds: float = 0.5, start: int = 0, pause_s: float = 0, stir: int = 0
    ) -> dict[str, Any]:
        """Times up to `count` inferences from the place `start` on; none begins after `seconds`.

        Reading a sample, making a step's inputs and resetting the state are outside the clocks. A pause follows
        each inference, and only `cpu_s` counts it. `stir` is a seed with which to move the heap first.
        """
        if stir:
            importlib.import_module("inferdiff.worker.layout").stir(stir)
        player, clock = self.player, self.clock
        player.seek(start)
        is_plain = self.workload.length == 1 and not (player.has_state or self.workload.renews)
        samples_s, work_s, queued_s, excused_s = [], [], 0.0, 0.0
        deadline = time.perf_counter() + seconds
        cpu_s = -time.process_time() - host.children_s()
        for _ in range(count):
            if not is_plain:
                cpu_s += time.process_time()
                player.advance()
                cpu_s -= time.process_time()
            player.result, own_s, worked_s, left_out_s, slept_s = clock.time(player.call)
            samples_s.append(round(own_s, 9))
            work_s.append(worked_s)
            queued_s, excused_s = queued_s + left_out_s, excused_s + slept_s
            if pause_s:
                time.sleep(pause_s)
            if time.perf_counter() > deadline:
                break
        cpu_s = (cpu_s + time.process_time() + host.children_s()) * host.HAS_CPU_CLOCK
        return {"samples_s": samples_s, "work_s": work_s, "queued_s": queued_s, "excused_s": excused_s, "cpu_s": cpu_s}

    def streams(self) -> bool:
        """Whether each sample depends on those before it."""
        return self.player.has_state and self.workload.period > self.workload.steps

    def run_sample(
        self,
        stored: int = 0,
        files: dict[str, str] | None = None,
        shapes: dict[str, list[int]] | None = None,
        fresh: bool = True,
    ) -> None:
        """Runs the first step of a stored sample, with some inputs read from `files` or repeated to `shapes`."""
        from inferdiff.worker import tensors, workload

        given = {name: tensors.read(path, None) for name, path in (files or {}).items()}
        self.player.begin(workload.resized({**self.workload.stored(stored), **given}, shapes or {}), fresh)
        self.rewind()
        self.player.run()

    def run_numbered(self, number: int) -> None:
        """Runs any sample of a program."""
        self.player.begin(self.workload.numbered(number))  # type: ignore[attr-defined]
        self.rewind()
        self.player.run()

    def rewind(self) -> None:
        self.adapter.rewind()

    def add_callers(self, count: int, sources: dict[str, Any], rule: dict[str, Any]) -> float:
        """Returns the time of an inference that runs alone."""
        from inferdiff.worker import callers

        feeds = callers.feeds_of(self.workload, sources)
        self.callers = callers.Callers(self.adapter, feeds, count, self.workload.renews, rule)
        return self.callers.alone_s

    def burst(self, start: int, count: int) -> dict[str, Any]:
        return self.callers.burst(start, count)

    def _try_samples(self, numbers: list[int]) -> None:
        """Imports a program and calls it, for what it does on the way. How it fares is the probes' matter."""
        with contextlib.suppress(BaseException):
            self.load()
            for number in numbers:
                with contextlib.suppress(Exception, SystemExit):
                    self.run_numbered(number)
                    self.program.watch.note(ran=True)

    def trace(self, count: int) -> dict[str, Any]:
        """The files that a program uses over so many samples, and the folders of Python's own."""
        import sysconfig

        folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
        uses = _traced(lambda: self._try_samples(list(range(count))))
        return {"uses": uses, "folders": folders, "ran": bool(self.program.notes("ran"))}

    def rehearse(self, seconds: float) -> dict[str, Any]:
        """The files that a program uses for its first sample, and whether it needs its framework for that again."""

        def call_twice() -> None:
            self.program.set_watch(record_to=self.setup["scratch"])
            feeds, counts = self.program.watch.feeds, []
            with contextlib.suppress(BaseException):
                self.load()
                for _ in range(1 if self.script else 2):
                    feeds.clear()
                    self.run_numbered(0)
                    counts.append(len(feeds))
                if counts[0] and counts[1:] == [0]:
                    self.program.watch.note(remembers=True)

        uses = _traced(call_twice, seconds)
        if uses is None:
            self.program.set_watch(notes_misses=True)
            call_twice()
            made = [note["missed"] for note in self.program.notes("missed") if os.path.lexists(note["missed"])]
            uses = {"made": made, "sought": made}
        return {"uses": uses, "remembers": bool(self.program.notes("remembers"))}

    def record(self, numbers: list[int], folder: str) -> dict[str, Any]:
        """The models that a program loads on these samples, and the files with the inputs that it gave them."""
        self.program.set_watch(record_to=folder)
        self._try_samples(numbers)
        return {"models": self.program.notes("model"), "feeds": self.program.notes("fed")}

    def run_step(self, token: list[int] | None = None) -> None:
        self.player.step(token)
        self.player.run()

    def repeat(self, count: int, loads: bool, seconds: float = 0.5, **cycle: Any) -> dict[str, int]:
        """Inferences, or whole cycles of load, inference and release, that keep nothing of their own."""
        from inferdiff.worker.repeater import Repeater

        deadline = time.perf_counter() + seconds
        if not loads:
            self.repeater = self.repeater or Repeater(self.player)
            return dict(self.repeater.repeat(count, deadline, **cycle))
        done = 0
        while done < count and (not done or time.perf_counter() < deadline):
            self.load()
            self.player.run()
            self.release()
            done += 1
        return {"done": done}

    def profile(self, least: int, most: int, seconds: float) -> Any:
        deadline = time.perf_counter() + seconds
        counts = iter(range(most + 1))

        def more() -> bool:
            done = next(counts)
            return done < least or (done < most and time.perf_counter() < deadline)

        return self.adapter.profile(self.inputs, more)

    def gpu_code(self) -> Any:
        return self.adapter.gpu_code()

    def cpu_layers(self) -> Any:
        return self.adapter.cpu_layers(self.inputs)

    def in_effect(self) -> Any:
        return self.adapter.in_effect()

    def passes(self) -> Any:
        return self.adapter.passes(self.inputs)

    def commit(self) -> Any:
        return self.adapter.commit

    def screen(self, **request: Any) -> Any:
        return importlib.import_module("inferdiff.worker.screen").examine(self.setup, **request)

    def store_outputs(self, folder: str) -> dict[str, Any]:
        from inferdiff.worker import tensors

        outputs = self.player.outputs()
        with host.inside(self.home):
            return tensors.store(outputs, folder)

    def store_inputs(self, folder: str) -> dict[str, str]:
        """Those of the last inference."""
        from inferdiff.worker import tensors

        return tensors.write_each(self.player.feed, folder)

    def keep_outputs(self, fold: bool, most_bytes: float = float("inf")) -> dict[str, Any]:
        """Holds a copy of the last outputs, so that `store_kept` writes those of many inferences to one file."""
        from inferdiff.worker import tensors

        outputs = self.player.outputs()
        fold = fold or sum(array.nbytes for array in outputs.values()) > most_bytes
        arrays = [(tensors.fold(array) if fold else array).copy() for array in outputs.values()]
        self.kept += arrays
        token = self.workload.next_token(outputs)
        return {"names": list(outputs), "bytes": sum(array.nbytes for array in arrays), "token": token, "folded": fold}

    def store_kept(self, folder: str) -> str:
        from inferdiff.worker import tensors

        kept, self.kept = self.kept, []
        with host.inside(self.home):
            return tensors.save(kept, folder)

    def release(self) -> None:
        self._player = self.repeater = None
        self.adapter.release()
        gc.collect()

    def snapshot(self, trim: bool = False) -> dict[str, int]:
        """A program's children count too. Of a script, they are all that counts."""
        if trim:
            gc.collect()
        found = {"peak_bytes": host.peak_bytes()} if host.IS_PORTABLE else memory.snapshot(trim)
        if self.script:
            found["peak_bytes"] = self.script.take_peak_bytes()
            found["resident_bytes"] = found["anonymous_bytes"] = 0
        elif self.program and not host.IS_PORTABLE:
            children = memory.children_bytes()
            found.update({key: found[key] + children for key in ("resident_bytes", "peak_bytes", "anonymous_bytes")})
        return found


def _answer(probe: Probe, command: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"value": getattr(probe, command)(**arguments)}
    except BaseException as error:  # A program may call sys.exit.
        with contextlib.suppress(ValueError):  # or close the stream
            traceback.print_exc()
        name, is_ours = type(error).__name__, type(error).__module__.startswith("inferdiff.")
        if is_ours and name == "UnavailableError":
            return {"error": "unavailable", "message": str(error)}
        if probe.program and (command in _FRAMEWORK_COMMANDS or (is_ours and name == "ProgramError")):
            status = getattr(error, "status") if is_ours and name == "ProgramError" else "failed"  # noqa: B009
            return {"error": status, "message": probe.program.failure(error)}
        kind = "failed" if command in _FRAMEWORK_COMMANDS else "fault"
        message = str(error).strip() if name == "error" else f"{name}: {error}".strip().rstrip(":")
        return {"error": kind, "message": message, "errno": getattr(error, "errno", None)}


def serve(commands_fd: int, answers_fd: int) -> None:
    """Pipes of its own, since frameworks write to stdout."""
    probe = Probe()
    with open(commands_fd) as commands, open(answers_fd, "w") as answers:
        for line in commands:
            answer = _answer(probe, *json.loads(line))
            if host.IS_PORTABLE:  # where the supervisor cannot look it up
                answer["peak_bytes"] = host.peak_bytes()
            with contextlib.suppress(ValueError, AttributeError):
                sys.stdout.flush()
            answers.write(json.dumps(answer) + "\n")
            answers.flush()
    os._exit(0)
