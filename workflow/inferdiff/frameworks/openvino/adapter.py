"""OpenVINO."""

from __future__ import annotations

import importlib
from functools import partial
from typing import Any, Callable

import openvino

from inferdiff.worker.adapter import Adapter, Tensors, UnavailableError, as_array

_API = openvino if hasattr(openvino, "Core") else importlib.import_module("openvino.runtime")  # before 2023.1
_PRECISION = "INFERENCE_PRECISION_HINT"


class Framework(Adapter):
    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.version = _API.get_version()
        self.varying: bool = setup["varying"]
        self.core: Any = None
        self.compiled: Any = None
        self.request: Any = None

    def _by_port(self, inputs: Tensors) -> dict[Any, Any]:
        return dict(enumerate(inputs.values())) if len(inputs) == 1 else inputs

    def load(self, inputs: Tensors, profile: bool = False) -> None:
        self.core = core = _API.Core()
        # Left alone, it takes bfloat16 where the CPU has it.
        core.set_property(
            "CPU",
            {_PRECISION: self.switches.get("precision", "f32"), "INFERENCE_NUM_THREADS": str(self.threads)},
        )
        model = core.read_model(self.path, self.weights) if self.weights else core.read_model(self.path)
        shapes = {
            port: _API.PartialShape([-1] * array.ndim if self.varying else list(array.shape))
            for port, array in self._by_port(inputs).items()
            if not model.input(port).get_partial_shape().compatible(_API.PartialShape(list(array.shape)))
            or (self.varying and self.format == "ir")
        }
        if shapes:
            model.reshape(shapes)
        config = {"PERFORMANCE_HINT": self.switches.get("performance_hint", "latency").upper()}
        if profile:
            config["PERF_COUNT"] = "YES"
        self.compiled = core.compile_model(model, self.target.upper(), config)
        self.request = self.compiled.create_infer_request()

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        return partial(self.request.infer, self._by_port(inputs))

    def name_outputs(self, result: Any) -> Tensors:
        named = {}
        for index, (port, value) in enumerate(zip(self.compiled.outputs, result.values())):
            names = sorted(port.get_names(), key=lambda name: (name not in self.output_names, name in named, name))
            named[names[0] if names else f"output{index}"] = as_array(value)
        return named

    def in_effect(self) -> dict[str, Any]:
        devices = self.compiled.get_property("EXECUTION_DEVICES")
        device = (devices if isinstance(devices, str) else devices[0]).strip("()")
        if self.target == "cpu":
            precision = self.compiled.get_property(_PRECISION).get_type_name()
        else:
            precision = self.core.get_property(device, _PRECISION).get_type_name()
        if precision != self.switches.get("precision", precision):
            raise UnavailableError(f"this device ran in {precision}, not in {self.switches['precision']}.")
        return {"device": device, "precision": precision}

    def profile(self, inputs: Tensors, more: Callable[[], bool]) -> list[list[tuple[str, str, float]]]:
        infer = self.bind(inputs)
        runs: list[list[tuple[str, str, float]]] = []
        totals: dict[str, float] = {}
        while more():
            infer()
            run = []
            for layer in self.request.profiling_info:
                # Its counters are means over all inferences so far.
                total = layer.real_time.total_seconds() * (len(runs) + 1)
                run.append((layer.node_name, layer.node_type, max(total - totals.get(layer.node_name, 0), 0)))
                totals[layer.node_name] = total
            runs.append(run)
        return runs

    def release(self) -> None:
        self.request = self.compiled = self.core = None
