"""What the probe needs from a framework."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Callable, Dict

import numpy as np

Tensors = Dict[str, Any]


class UnavailableError(Exception):
    """The target or a switch cannot be had. That says nothing about the model."""


class Adapter(ABC):
    version: str

    def __init__(self, setup: dict[str, Any]) -> None:
        self.format: str = setup["format"]
        self.path: str = setup["path"]
        self.weights: str | None = setup["weights"]
        self.output_names: list[str] = setup["outputs"]
        self.target: str = setup["target"]
        self.threads: int = setup["threads"]
        self.switches: dict[str, Any] = setup["switches"]
        self.on_cuda = self.target.startswith("cuda")

    @abstractmethod
    def load(self, inputs: Tensors, profile: bool = False) -> None:
        """Reads the model and makes it ready for the target."""

    @abstractmethod
    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        """One inference, from host inputs to host outputs, so that it also waits for the device."""

    @abstractmethod
    def name_outputs(self, result: Any) -> Tensors:
        """What an inference returned, as arrays by name."""

    @abstractmethod
    def in_effect(self) -> dict[str, Any]:
        """The device and precision, as the framework reports them after an inference."""

    @abstractmethod
    def profile(self, inputs: Tensors, more: Callable[[], bool]) -> list[list[tuple[str, str, float]]]:
        """For each inference while `more()`: each layer's name, operator and seconds, in running order."""

    @abstractmethod
    def release(self) -> None:
        """Drops every reference to the framework's objects."""

    def cpu_layers(self, inputs: Tensors) -> list[str]:
        """On CUDA, loads and runs the model, and lists the layers that fell back. Raises if all did."""
        raise UnavailableError("this framework has no CUDA target.")


def as_array(value: Any) -> Any:
    """Also flattens the sequences and maps that classifiers from scikit-learn return."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, (list, tuple)):
        return np.concatenate([as_array(item).ravel() for item in value]) if value else np.zeros(0)
    array = np.asarray(value)
    return array.astype(str) if array.dtype == object else array
