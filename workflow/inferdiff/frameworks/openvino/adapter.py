"""OpenVINO."""

from __future__ import annotations

import copy
import importlib
import re
import sys
from functools import lru_cache, partial
from typing import Any, Callable

import numpy as np

from inferdiff.frameworks.openvino import adapter_types
from inferdiff.worker.adapter import Adapter, Tensors, UnavailableError, as_array, as_flag

# Our environments lack this package. Where a user's own has it, importing OpenVINO would report to its maker.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

_API = openvino if hasattr(openvino, "Core") else importlib.import_module("openvino.runtime")  # before 2023.1
_PRECISION = "INFERENCE_PRECISION_HINT"
_HINT = "PERFORMANCE_HINT"
_OPEN = -1


def _property_text(text: str) -> str:
    """OpenVINO spells its flags YES and NO."""
    flag = None if text.isdecimal() else as_flag(text)
    return text if flag is None else "YES" if flag else "NO"


def _new_core(*extensions: str) -> Any:
    core = _API.Core()
    for path in extensions:
        core.add_extension(path)
    return core


_shared_core = lru_cache(maxsize=1)(_new_core)  # a new one takes about as long as compiling a small model


class Framework(Adapter):
    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.version = _API.get_version()
        commit = re.match(r"[\d.]+-\d+-([0-9a-f]{7,})", self.version)
        self.commit = commit[1] if commit else None
        self.profiling = False
        self.core: Any = None
        self.compiled: Any = None
        self.request: Any = None
        self.shapes: dict[Any, list[int]] = {}  # those that it was compiled for
        self.types: dict[Any, Any] = {}  # of the arrays that it is fed
        self.properties = {key: _property_text(text) for key, text in self.options.get("properties", {}).items()}
        # Switches come last, so that a workaround is tried even against an option.
        if "precision" in self.switches:
            self.properties[_PRECISION] = self.switches["precision"]
        if "performance_hint" in self.switches:
            self.properties[_HINT] = self.switches["performance_hint"].upper()

    def _by_port(self, inputs: Tensors) -> dict[Any, Any]:
        return dict(enumerate(inputs.values())) if len(inputs) == 1 else inputs

    def _set_properties(self) -> dict[str, str]:
        """Sets those of the CPU, and returns the others, which go to `compile_model`."""
        on_cpu = {"INFERENCE_NUM_THREADS": str(self.threads)}
        if "EXECUTION_MODE_HINT" not in self.properties:
            on_cpu[_PRECISION] = "f32"  # left alone, it takes bfloat16 where the CPU has it
        self.core.set_property("CPU", on_cpu)
        config = {_HINT: self.properties.get(_HINT, "LATENCY").upper()}
        for key, text in self.properties.items():
            if key == "CACHE_DIR" or (self.target != "cpu" and key in self._supported(self.target.upper())):
                config.setdefault(key, text)
            elif key != _HINT:
                self._set_on_cpu(key, text)
        return config

    def _supported(self, device: str) -> list[str]:
        return list(self.core.get_property(device, "SUPPORTED_PROPERTIES"))

    def _set_on_cpu(self, key: str, text: str) -> None:
        """It takes more properties than it lists, so each is tried."""
        supported = self._supported("CPU")  # also loads the plugin, which would otherwise check nothing yet
        try:
            self.core.set_property("CPU", {key: text})
        except RuntimeError as error:
            if key in supported:
                reason = str(error).strip().splitlines()[-1]
                raise UnavailableError(f"this release refuses the property {key}: {text}. {reason}") from None
            self.ignore(f"properties.{key}", f"{self.version.partition('-')[0]} does not know this property")

    def _compile(self, reshape: Callable[[Any], dict[Any, list[int]]]) -> None:
        """`reshape` is given the model as it was read, and returns the shapes to change."""
        self.release()
        self.core = core = (_shared_core if self.screening else _new_core)(*self.options.get("extensions", []))
        config = self._set_properties()
        model = core.read_model(self.path, self.weights) if self.weights else core.read_model(self.path)
        for port, dtype in self.types.items():
            if model.input(port).get_element_type().get_type_name() in ("dynamic", "undefined"):
                model.input(port).get_node().set_element_type(_API.Type(dtype))
                model.validate_nodes_and_infer_types()
        self.shapes = reshape(model)
        if self.shapes:
            model.reshape({port: _API.PartialShape(shape) for port, shape in self.shapes.items()})
        if self.profiling:
            config["PERF_COUNT"] = "YES"
        self.compiled = core.compile_model(model, self.target.upper(), config)
        self.request = self.compiled.create_infer_request()
        self.stateful = bool(self.request.query_state())

    def _misfits(self, model: Any, inputs: Tensors) -> dict[Any, list[int]]:
        """The shapes of the inputs that a model, compiled or not, does not take. The CPU needs each one's rank."""
        return {
            port: list(array.shape)
            for port, array in self._by_port(inputs).items()
            for declared in [model.input(port).get_partial_shape()]
            if declared.rank.is_dynamic or not declared.compatible(_API.PartialShape(list(array.shape)))
        }

    def load(self, inputs: Tensors, profile: bool = False) -> None:
        for name, value in inputs.items():
            if isinstance(value, list):
                raise TypeError(f"OpenVINO takes only tensors, and the input `{name}` is a sequence.")
        self.profiling, self.types = profile, {port: array.dtype for port, array in self._by_port(inputs).items()}
        self._compile(lambda model: self._misfits(model, inputs))

    def _open_dimensions(self, misfits: dict[Any, list[int]]) -> None:
        """Compiles again with the dimensions open that turned out to vary, as one would for production."""
        shapes = dict(self.shapes)
        for port, shape in misfits.items():
            compiled = self.compiled.input(port).get_partial_shape()
            fixed = [size.get_length() if size.is_static else _OPEN for size in compiled]
            shapes[port] = [size if fixed[axis : axis + 1] == [size] else _OPEN for axis, size in enumerate(shape)]
        self._compile(lambda model: shapes)

    def _as_fed(self, port: Any, array: Any) -> Any:
        element = self.compiled.input(port).get_element_type()
        if element.get_type_name() in adapter_types.NARROW:
            tensor = _API.Tensor(element, _API.Shape(list(array.shape)))
            bits = adapter_types.bits(array, element.get_type_name())
            tensor.data.reshape(-1).view(bits.dtype)[:] = bits
            return tensor
        return array.astype(str) if array.dtype == object else array

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        misfits = self._misfits(self.compiled, inputs)
        if misfits:
            self._open_dimensions(misfits)
        feed = {port: self._as_fed(port, array) for port, array in self._by_port(inputs).items()}
        return lambda: self.request.infer(feed)

    def caller(self, inputs: Tensors) -> Adapter:
        """Threads share the compiled model, and each has its own request."""
        own = copy.copy(self)
        own.request = self.compiled.create_infer_request()
        return own

    def reset(self) -> None:
        for state in self.request.query_state():
            state.reset()

    def name_outputs(self, result: Any) -> Tensors:
        named = {}
        for index, (port, value) in enumerate(zip(self.compiled.outputs, result.values())):
            names = sorted(port.get_names(), key=lambda name: (name not in self.output_names, name in named, name))
            array = as_array(value)
            if port.get_element_type().get_type_name() == "bf16" and array.itemsize == 2:
                # NumPy has no such type, so these are its bits under another type's name.
                array = np.left_shift(array.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
            named[names[0] if names else f"output{index}"] = array
        return named

    def check_options(self) -> None:
        asked = self.properties.get("NUM_STREAMS", "")
        if asked.isdecimal() and self.target == "cpu":
            streams = self.compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
            if streams < int(asked):
                self.ignore("properties.NUM_STREAMS", f"it ran with {streams}, since each stream needs a thread")

    def _device_name(self) -> str:
        if "EXECUTION_DEVICES" in self.compiled.get_property("SUPPORTED_PROPERTIES"):
            devices = self.compiled.get_property("EXECUTION_DEVICES")
        else:  # the releases of 2022 don't say, so AUTO's choice is known only where it had none
            devices = ["CPU"] if self.target == "cpu" else self.core.available_devices
            if len(devices) != 1:
                raise UnavailableError(f"this release does not say which of {', '.join(devices)} AUTO chose.")
        return str(devices if isinstance(devices, str) else devices[0]).strip("()")

    def _precision(self, device: str) -> str:
        ask = self.compiled.get_property if self.target == "cpu" else partial(self.core.get_property, device)
        try:
            return str(ask(_PRECISION).get_type_name())
        except TypeError:  # 2022.1 cannot hand that property to Python
            return "bf16" if ask("ENFORCE_BF16") == "YES" else "f32"

    def device(self) -> dict[str, Any]:
        device = self._device_name()
        precision = self._precision(device)
        if precision != self.switches.get("precision", precision):
            raise UnavailableError(f"this device ran in {precision}, not in {self.switches['precision']}.")
        if precision != self.properties.get(_PRECISION, precision).lower():
            self.ignore(f"properties.{_PRECISION}", f"this device ran in {precision}")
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
