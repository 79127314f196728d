"""What the probe needs from a framework.

Importing an adapter starts no thread and touches no GPU, so that the worker can fork afterwards.
"""

from __future__ import annotations

import os
import re
import sys
from abc import ABC, abstractmethod
from contextlib import contextmanager
from typing import Any, Callable, Dict, Iterable, Iterator

import numpy as np

from inferdiff.worker import host

Tensors = Dict[str, Any]  # arrays, of numbers or of strings; a sequence is a list of them

# CUDA's and cuDNN's errors for code that was not built for this GPU or driver, by name and by text.
_UNSUPPORTED_GPU = re.compile(
    r"driver version is insufficient|no CUDA-capable device|no kernel image|NoKernelImageForDevice|ARCH_MISMATCH|"
    r"invalid device function|InvalidPtx|PTX JIT compil|UnsupportedPtxVersion|PTX was compiled with an unsupported"
)


class UnavailableError(Exception):
    """The target, a switch or an option is not available. That says nothing about the model."""


class ProgramError(Exception):
    """A fault of the user's own program, in our words."""

    def __init__(self, message: str, status: str = "failed") -> None:
        super().__init__(message)
        self.status = status


class Adapter(ABC):
    version: str
    commit: str | None = None
    stateful = False  # whether the loaded model keeps state from one inference to the next

    def __init__(self, setup: dict[str, Any]) -> None:
        self.format: str = setup["format"]
        self.path: str = setup["path"]
        self.weights: str | None = setup["weights"]
        self.output_names: list[str] = setup["outputs"]
        self.target: str = setup["target"]
        self.threads: int = setup["threads"]
        self.switches: dict[str, Any] = setup["switches"]
        self.options: dict[str, Any] = setup.get("options", {})
        self.screening: bool = setup.get("screening", False)  # one of many models in a process, none of them measured
        self.on_cuda = self.target.startswith("cuda")
        self.ignored: dict[str, str] = {}

    def seed(self, seed: int) -> None:  # noqa: B027
        """Seeds the random operators of the models that are loaded after it, where the framework can."""

    @abstractmethod
    def load(self, inputs: Tensors, profile: bool = False) -> None:
        """Reads the model and makes it ready for the target."""

    @abstractmethod
    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        """One inference, from host inputs to host outputs, so that it also waits for the device.

        The inputs may have other shapes than those that the model was loaded with.
        """

    @abstractmethod
    def name_outputs(self, result: Any) -> Tensors:
        """What an inference returned, as arrays by name."""

    @abstractmethod
    def device(self) -> dict[str, Any]:
        """The device and precision, as the framework reports them after an inference."""

    @abstractmethod
    def profile(self, inputs: Tensors, more: Callable[[], bool]) -> list[list[tuple[str, str, float]]]:
        """For each inference while `more()`: each layer's name, operator and seconds, in running order."""

    @abstractmethod
    def release(self) -> None:
        """Drops every reference to the framework's objects."""

    def caller(self, inputs: Tensors) -> Adapter:
        """What one of several threads uses of the loaded model. By default, they all share everything."""
        return self

    def rewind(self) -> None:  # noqa: B027
        """Comes before each inference whose outputs are compared. A program's random generators start again."""

    def reset(self) -> None:  # noqa: B027
        """Forgets the state of a stateful model."""

    def check_options(self) -> None:  # noqa: B027
        """Calls `ignore` for each option that was not applied. It is apart from `load`, which is timed."""

    def passes(self, inputs: Tensors) -> list[str]:
        """The optimiser passes that change this model, or make its load fail. It needs no `load` before it."""
        return []

    def gpu_code(self) -> list[list[str]]:
        """For each part of the build, the architectures that it has code for, such as `sm_80` and `compute_90`."""
        return []

    def cpu_layers(self, inputs: Tensors) -> list[str]:
        """On CUDA, loads and runs the model, and lists the layers that fell back. Raises if all did."""
        raise UnavailableError("this framework has no CUDA target.")

    def ignore(self, option: str, reason: str) -> None:
        self.ignored[option] = f"The option {option} was not applied: {reason}."

    def in_effect(self) -> dict[str, Any]:
        """What really ran, to be asked after an inference."""
        try:
            self.check_options()
            device = self.device()
        except (AttributeError, RuntimeError, TypeError) as error:  # a release whose calls differ from those we know
            raise UnavailableError(f"this release does not say which device and options it ran with: {error}") from None
        return {**device, "commit": self.commit, "ignored_options": list(self.ignored.values())}


def as_array(value: Any) -> Any:
    """Also flattens the sequences and maps that classifiers from scikit-learn return."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, (list, tuple)):
        return np.concatenate([as_array(item).ravel() for item in value]) if value else np.zeros(0)
    array = np.asarray(value)
    return array.astype(str) if array.dtype == object else array


def as_arrays(outputs: Iterable[tuple[str, Any]]) -> Tensors:
    """By name. What flattening loses is an output of its own: the labels of maps, or the shapes in a sequence."""
    named = {}
    for name, value in outputs:
        named[name] = as_array(value)
        items: Any = [value] if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else None
        if items and isinstance(items[0], dict):
            named[f"{name} (labels)"] = np.array([label for item in items for label in sorted(item)])
        elif items is not None:
            sizes = [size for item in items for size in (np.ndim(item), *np.shape(item))]
            named[f"{name} (shapes)"] = np.array(sizes, np.int64)
    return named


def as_flag(text: str) -> bool | None:
    """An option's text as true or false, if it is either."""
    words = {True: ("true", "yes", "on", "1"), False: ("false", "no", "off", "0")}
    return next((flag for flag in words if text.lower() in words[flag]), None)


@contextmanager
def captured_log(lines: list[str], echo: bool = True) -> Iterator[None]:
    """Appends to `lines` what a framework logs meanwhile, even past Python's streams, and even if it fails."""
    import tempfile

    sys.stdout.flush()
    saved = [os.dup(1), os.dup(2)]
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            sys.stdout.flush()
            host.libc().fflush(None)
            for number, original in enumerate(saved, 1):
                os.dup2(original, number)
                os.close(original)
            file.seek(0)
            log = file.read()
            if echo:
                os.write(2, log)
            lines += log.decode(errors="replace").splitlines()


def check_gpu_support(message: str) -> None:
    """Raises if a framework's message shows that its build cannot run on this GPU, whatever the model."""
    cause = next((line for line in message.splitlines() if _UNSUPPORTED_GPU.search(line)), None)
    if cause:
        raise UnavailableError(f"this build does not support the GPU or its driver: {cause.strip()}") from None
