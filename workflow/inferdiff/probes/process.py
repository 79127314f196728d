"""Starts one probe process, talks to it, and stops it at its limits."""

import contextlib
import errno
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, Self

import msgspec
import psutil

from inferdiff import locations, secrets
from inferdiff.errors import UserError
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.launch import Launch
from inferdiff.probes.patience import LEAST_WAIT_S
from inferdiff.records.measurement import Attempt, Snapshot
from inferdiff.records.names import Status, on_cuda
from inferdiff.system import OS, gpu_monitor, machine, processes
from inferdiff.system.interface import IMPORT_TIMEOUT_S, Worker
from inferdiff.system.machine import MIB

_OUT_OF_MEMORY = re.compile(
    r"MemoryError|bad_alloc|bad allocation|(Failed to|Cannot|Could not|Unable to) allocate|Insufficient memory|"
    r"out of memory|ALLOC(ATION)?_FAILED|OUT_OF_MEMORY|cudaErrorMemoryAllocation|Available memory of \d+ is smaller",
    re.IGNORECASE,
)
_DOING = {
    "start": "the import",
    "read_inputs": "reading the inputs",
    "load": "loading",
    "release": "unloading",
}
_PROGRAM_DOING = {"load": "importing its file"}
_INFERENCE = {"function": "a call", "script": "a run of the script"}
_FIRST_WITH_TF32 = 8.0
_POLL_S = 0.02
_CHILDREN_POLL_S = 0.5
_GPU_POLL_S = 0.002
_LONGEST_PROOF_S = 70
_LEAST_IMPORT_S = 30


class ProbeError(Exception):
    """The model's status. An `unconfirmed` one may be a neighbour's doing."""

    def __init__(self, status: Status, message: str, unconfirmed: bool = False, of_machine: bool = False) -> None:
        super().__init__(message)
        self.status, self.message, self.unconfirmed = status, secrets.scrub(message)[:4000], unconfirmed
        self.of_machine = of_machine

    @property
    def may_pass(self) -> bool:
        """Whether the cause can lie in the machine, so that the next run tries again."""
        return self.of_machine or self.status == "timeout" or (self.status == "out_of_memory" and self.unconfirmed)


@contextlib.contextmanager
def attempt(launch: Launch, setting: str, sample: str | None = None) -> Iterator[Attempt]:
    """A failure within this belongs to that setting alone, and the probe goes on."""
    found = Attempt()
    try:
        yield found
    except ProbeError as error:
        if error.status == "unavailable" or (error.unconfirmed and not launch.alone):
            raise
        found.status, found.message, found.sample, found.may_pass = error.status, error.message, sample, error.may_pass
    if launch.attempts.get(setting, Attempt()).status == "ok":
        launch.attempts[setting] = found


class StarvedError(UserError):
    """Memory ran out while the probe held next to none of it, so the model is not to blame."""


class _Wait(msgspec.Struct):
    """For the answer to one command."""

    steps: int
    waited_s: float
    unchecked_s: float = 0  # since the limits were last checked
    queued_s: float | None = None
    line: bytes = b""


_WORKERS: dict[tuple[object, ...], Worker | None] = {}


def _shared_worker(python: str, variables: dict[str, str], framework: str) -> Worker | None:
    key = (python, framework, *sorted(variables.items()))
    if key not in _WORKERS:
        _WORKERS[key] = OS.start_worker(python, variables, framework)
    return _WORKERS[key]


def close_workers() -> None:
    while _WORKERS:
        if worker := _WORKERS.popitem()[1]:
            worker.close()


class ProbeProcess:
    def __init__(
        self,
        launch: Launch,
        *,
        variables: dict[str, str] | None = None,
        small_pages: bool = False,
        watch_gpu: bool = False,
        fork: bool = False,
    ) -> None:
        """A fork is for all but memory and time, which need a fresh process."""
        if launch.unavailable:
            raise ProbeError("unavailable", launch.unavailable, of_machine=not launch.python)  # its build failed
        self.launch, self.fork = launch, fork
        self.inferences = self.told_peak_bytes = 0
        self.timeline: list[tuple[float, int]] = []
        self.poll_s, self.next_count = _POLL_S, time.monotonic() + _CHILDREN_POLL_S
        self.sampler = gpu_monitor.Sampler(launch.context.gpu) if watch_gpu and launch.context.gpu else None
        self.scratch = tempfile.TemporaryDirectory(prefix="inferdiff-", ignore_cleanup_errors=True)
        self.output = Path(self.scratch.name, "output")
        self.variables, self.small_pages = launch.variables | (variables or {}), small_pages
        self._start()

    def _start(self) -> None:
        python, subject, worker = self.launch.python, self.launch.subject, None
        # CUDA's libraries may not survive a fork, and a worker would wait out an import that hangs.
        can_fork = self.fork and not (on_cuda(subject.target) or self.launch.model.is_program)
        if can_fork and not self.launch.context.patience.has_hung(subject):
            worker = _shared_worker(python, self.variables, subject.framework)
        with self.output.open("ab") as output:
            child = worker.fork(output) if worker and worker.is_ready() else None
            self.child = child or OS.start_child(python, self.variables, output, self.small_pages)
        self.pid, self.pause, self.resume = self.child.pid, self.child.pause, self.child.resume
        self.started = time.monotonic()
        self.ask("start", setup=self._setup())

    def load(self) -> None:
        self.ready()
        self.call("load")

    def restart(self) -> None:
        """Loads the model in a new process, in place of one that died or hangs."""
        self.child.close()
        self._start()
        self.load()

    def _setup(self) -> dict[str, Any]:
        launch, subject, model = self.launch, self.launch.subject, self.launch.model
        return {
            "framework": subject.framework,
            "target": subject.target,
            "threads": subject.threads,
            "switches": subject.switches,
            "options": subject.options,
            "format": model.format,
            "path": launch.path,
            "weights": launch.weights,
            "inputs": launch.inputs,
            "outputs": model.outputs,
            "seed": model.seed,
            "batched": [one.name for one in model.inputs if one.batched],
            "scratch": self.scratch.name,
            **(self._program_setup() if model.is_program else {}),
        }

    def _program_setup(self) -> dict[str, Any]:
        launch, known = self.launch, FRAMEWORKS[self.launch.subject.framework]
        watch = {"module": known.module, "blocked": known.blocked_modules, "replaced": launch.replaced}
        folder = str(Path(launch.subject.model).parent)
        home, function = os.path.abspath(launch.model.home or ""), launch.model.function
        return {"function": function, "folder": folder, "home": home, "watch": watch, "secrets": secrets.to_mask()}

    def _note_version(self, version: str) -> None:
        expected = self.launch.expected_version
        if expected and re.findall(r"\d+", version)[:2] != expected.split(".")[:2]:
            raise ProbeError("unavailable", f"version {version} was imported in place of {expected}. Check `env`.")
        self.launch.in_effect.version = version

    def _check_program(self, version: str | None) -> None:
        launch, module = self.launch, FRAMEWORKS[self.launch.subject.framework].module
        if version:
            self._note_version(version)
        elif launch.is_whole_environment:
            launch.in_effect.ignored_options.append(f"The program does not import {module}.")
        else:
            why = f"the program does not import {module}, so its version changes nothing."
            raise ProbeError("unavailable", f"{why} Name the framework that it uses.")

    def ready(self, batch: int | None = None) -> int:
        """Waits for the import, which began at the start, and reads the inputs. Returns their size."""
        try:
            version = self._value()
        except ProbeError as error:
            if (
                error.status == "failed" and not self.launch.imports_as_locked
            ):  # an exception, such as a library that this machine lacks
                error.status, error.message = "unavailable", f"the framework cannot be imported: {error.message}"
                error.of_machine = True
            error.of_machine |= error.status != "unavailable"
            raise
        if version:  # A program imports its framework itself, later.
            self._note_version(version)
        if self.sampler:
            self.sampler.mark_context(self.pid)
        return int(self.call("read_inputs", batch=batch))

    def ask(self, command: str, steps: int = 1, **arguments: Any) -> None:
        """The answer may take the limit for each of the command's `steps`, and the time that the command allows."""
        self.command = command
        self.child.send(json.dumps([command, arguments]).encode() + b"\n")
        steps, extra_s = 2 if arguments.get("loads") else arguments.get("least", steps), arguments.get("seconds", 0)
        if command == "cpu_layers":  # a load and three inferences, and then the time for which the GPU is held
            steps, extra_s = 4, min(10 * self.launch.limits.timeout_s, _LONGEST_PROOF_S)
        self.wait = _Wait(steps, -extra_s)

    def has_answered(self, within_s: float) -> bool:
        wait, started = self.wait, time.monotonic()
        chunk = self.child.receive(within_s)
        if chunk == b"":
            self._died()
        wait.line += chunk or b""
        # One look counts for a second at most: a longer one means that we were suspended.
        wait.unchecked_s += min(time.monotonic() - started, 1)
        if not chunk and wait.unchecked_s >= self._interval_s:
            self._supervise()
            before_s, wait.queued_s = wait.queued_s, OS.waited_for_core_s(self.pid)  # which does not count
            wait.waited_s += wait.unchecked_s - (max(wait.queued_s - before_s, 0) if before_s is not None else 0)
            wait.unchecked_s = 0
            self._check_time(wait.waited_s, wait.steps)
        return wait.line.endswith(b"\n")

    def answer(self) -> Any:
        value, wait, usage = self._value(), self.wait, self.launch.usage
        usage.longest_s = max(usage.longest_s, round((wait.waited_s + wait.unchecked_s) / wait.steps, 3))
        if self.command == "infer":
            self.inferences += len(value["samples_s"])
        return value

    def call(self, command: str, **arguments: Any) -> Any:
        self.ask(command, **arguments)
        return self.answer()

    def first_inference(self) -> float:
        """Also checks what ran: no figure is taken before this."""
        seconds = float(self.call("infer", seconds=0)["samples_s"][0])
        for name, value in self.call("in_effect").items():
            setattr(self.launch.in_effect, name, value)
        if self.launch.model.is_program:
            self._check_program(self.launch.in_effect.version)
        if (gpu := self.launch.context.gpu) and gpu.capability and float(gpu.capability) < _FIRST_WITH_TF32:
            self.launch.in_effect.tf32 = False
        return seconds

    def snapshot(self, trim: bool = False) -> Snapshot:
        told = self.child.completed(self.call("snapshot", trim=trim), self.launch.model.format == "function")
        snapshot = msgspec.convert(told, Snapshot)
        self._check_limit(snapshot.peak_bytes)
        snapshot.time_s = round(time.monotonic() - self.started, 4)
        self.timeline.append((snapshot.time_s, snapshot.resident_bytes))
        if self.sampler:
            snapshot.gpu_bytes, snapshot.gpu_peak_bytes = self.sampler.take(self.pid)
        return snapshot

    def private_bytes(self) -> tuple[int, int]:
        """Now, and at its peak. It may be paused."""
        now, peak = OS.private_bytes(self.pid)
        return now, max(peak, self.told_peak_bytes)

    @property
    def _interval_s(self) -> float:
        return _GPU_POLL_S if self.sampler else self.poll_s

    @property
    def _doing(self) -> str:
        named = _DOING | _PROGRAM_DOING if self.launch.model.is_program else _DOING
        return named.get(self.command) or _INFERENCE.get(self.launch.model.format, "an inference")

    def _check_time(self, waited_s: float, steps: int) -> None:
        launch, importing = self.launch, self.command == "start"
        full_s = IMPORT_TIMEOUT_S if importing else launch.limits.timeout_s
        if waited_s < min(full_s, LEAST_WAIT_S):
            return
        usual_s = launch.usage.longest_s
        patient_s = launch.context.patience.seconds(launch.subject, full_s, usual_s, launch.model.is_program)
        limit_s = max(patient_s, _LEAST_IMPORT_S * importing)
        if waited_s > limit_s * steps:
            why = "limits.timeout_s" if limit_s == full_s else "far longer than usual, after an earlier hang"
            confirmed = launch.context.patience.note_hang(launch.subject, usual_s)
            raise ProbeError("timeout", f"{self._doing} took more than {limit_s:.3g} s ({why}).", not confirmed)

    def _value(self) -> Any:
        while not (self.wait.line.endswith(b"\n") or self.has_answered(self._interval_s)):
            pass
        answer = json.loads(self.wait.line)
        self.told_peak_bytes = answer.get("peak_bytes", 0)
        if "error" not in answer:
            return answer["value"]
        machine.check_scratch()
        if answer.get("errno") in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(errno.ENOSPC, "", locations.RESULTS)
        if answer["error"] != "unavailable" and _OUT_OF_MEMORY.search(answer["message"]):
            raise ProbeError("out_of_memory", answer["message"], unconfirmed=not on_cuda(self.launch.subject.target))
        if answer["error"] == "fault":
            raise UserError(f"the probe failed in `{self.command}`, by no fault of the model: {answer['message']}")
        raise ProbeError(answer["error"], answer["message"])

    def _check_limit(self, used_bytes: int) -> None:
        self.launch.usage.peak_bytes = max(self.launch.usage.peak_bytes, used_bytes)
        limit_mb = self.launch.limits.memory_mb
        if limit_mb and used_bytes > limit_mb * MIB:
            raise ProbeError("out_of_memory", f"{self._doing} took more than {limit_mb} MiB (limits.memory_mb).")

    def _counts_children(self) -> bool:
        """Finding them reads every process of the machine, so it is done only now and then."""
        if not self.launch.model.is_program or time.monotonic() < self.next_count:
            return False
        self.next_count = time.monotonic() + _CHILDREN_POLL_S
        return True

    def _supervise(self) -> None:
        try:
            own = psutil.Process(self.pid)
            members = [own, *OS.descendants(self.pid)] if self._counts_children() else [own]
            resident = max(member.memory_info().rss for member in members)
        except (psutil.NoSuchProcess, psutil.AccessDenied):  # It has just ended.
            return
        now = round(time.monotonic() - self.started, 4)
        if self.sampler:
            self.sampler.sample(self.pid)
            if self.timeline and now - self.timeline[-1][0] < _POLL_S:
                return
        self.timeline.append((now, resident))
        self._check_limit(resident)
        total = machine.memory_bytes()
        reserve = min(max(total // 20, 128 * MIB), 2048 * MIB)
        if min(machine.free_bytes(), total - resident) < reserve:
            if resident < total // 50:
                raise StarvedError("other programs have left too little memory to measure. Stop some, and run again.")
            self._out_of_room(f"{self._doing} was stopped at {resident // MIB} MiB, as memory ran out.")

    def _out_of_room(self, message: str) -> NoReturn:
        if self.launch.context.can_grow:
            raise UserError(f"{message} The job will be retried with more; `limits.memory_mb` sets the amount.")
        raise ProbeError("out_of_memory", message, unconfirmed=True)

    def _died(self) -> NoReturn:
        kind, cause = self.child.ending()
        machine.check_scratch()
        tail = processes.last_lines(self.output.read_text("utf-8", "replace"), 4)
        if kind == "stopped" or (kind == "killed" and self.launch.context.cluster):
            raise UserError(f"a probe was stopped from outside, by {cause}. Run again.")
        if kind == "killed":
            self._out_of_room(f"the system killed the process during {self._doing}.")
        if _OUT_OF_MEMORY.search(tail):
            raise ProbeError("out_of_memory", tail, unconfirmed=True)
        raise ProbeError("crashed", f"{cause} during {self._doing}.\n{tail}".strip(), unconfirmed=True)

    def close(self) -> None:
        self.child.close()
        with self.output.open("rb") as output:
            output.seek(max(self.output.stat().st_size - MIB // 16, 0))
            if printed := output.read():
                self.launch.context.log.write(secrets.scrub(printed.decode(errors="replace")).encode())
        self.scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
