"""ONNX Runtime."""

from __future__ import annotations

import json
import os
import re
from functools import partial
from typing import Any, Callable

import onnxruntime

from inferdiff.worker import driver
from inferdiff.worker.adapter import Adapter, Tensors, UnavailableError, as_array

_CUDA = "CUDAExecutionProvider"
_CPU = "CPUExecutionProvider"
_LIBRARIES = os.path.join(os.path.dirname(onnxruntime.__file__), "capi")
_PROVIDER = os.path.join(_LIBRARIES, "libonnxruntime_providers_cuda.so")
_LEVELS = {"all": "ENABLE_ALL", "extended": "ENABLE_EXTENDED", "basic": "ENABLE_BASIC", "none": "DISABLE_ALL"}
_ARENAS = {"power_of_two": "kNextPowerOfTwo", "as_requested": "kSameAsRequested"}
_NO_CUDA = re.compile(r"driver version is insufficient|no CUDA-capable device|no kernel image|ARCH_MISMATCH")


def _why_not_cuda(otherwise: str) -> str:
    import shutil
    import subprocess

    if os.path.exists(_PROVIDER) and shutil.which("ldd"):
        listing = subprocess.run(["ldd", _PROVIDER], capture_output=True, text=True).stdout
        missing = set(re.findall(r"(\S+) => not found", listing)) - {"libcuda.so.1", *os.listdir(_LIBRARIES)}
        if missing:
            return "the CUDA provider lacks the libraries " + ", ".join(sorted(missing)) + "."
    return (driver.obstacle() or otherwise) + "."


class Framework(Adapter):
    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.version = onnxruntime.__version__
        self.scratch: str = setup["scratch"]
        self.session: Any = None
        if self.on_cuda and _CUDA not in onnxruntime.get_available_providers():
            raise UnavailableError("this ONNX Runtime was built without CUDA.")
        # With no driver, the provider of 1.19 segfaults as it is loaded, which would pass for the model's crash.
        if self.on_cuda and os.path.exists(_PROVIDER) and driver.obstacle():
            raise UnavailableError(_why_not_cuda("there is no device"))

    def _options(self, profile: bool) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.inter_op_num_threads = 1
        if profile:
            options.enable_profiling = True
            options.profile_file_prefix = os.path.join(self.scratch, "profile")
        if "cpu_arena" in self.switches:
            options.enable_cpu_mem_arena = self.switches["cpu_arena"]
        if "memory_pattern" in self.switches:
            options.enable_mem_pattern = self.switches["memory_pattern"]
        if "optimization" in self.switches:
            level = "ORT_" + _LEVELS[self.switches["optimization"]]
            options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        return options

    def load(self, inputs: Tensors, profile: bool = False) -> None:
        options = self._options(profile)
        if not self.on_cuda:
            self.session = onnxruntime.InferenceSession(self.path, options, providers=[_CPU])
            return
        cuda = {}
        if "cuda_arena" in self.switches:
            cuda["arena_extend_strategy"] = _ARENAS[self.switches["cuda_arena"]]
        if "conv_search" in self.switches:
            cuda["cudnn_conv_algo_search"] = self.switches["conv_search"].upper()
        try:
            self.session = onnxruntime.InferenceSession(self.path, options, providers=[(_CUDA, cuda), _CPU])
        except Exception as error:
            if _NO_CUDA.search(str(error)):
                raise UnavailableError(_why_not_cuda(str(error))) from None
            raise
        # When the provider fails, at load or in a run, ONNX Runtime warns and goes on with the CPU.
        if _CUDA not in self.session.get_providers():
            raise UnavailableError(_why_not_cuda("the CUDA provider did not start; its log says why"))
        self.session.disable_fallback()

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        return partial(self.session.run, None, inputs)

    def name_outputs(self, result: Any) -> Tensors:
        return {output.name: as_array(value) for output, value in zip(self.session.get_outputs(), result)}

    def in_effect(self) -> dict[str, Any]:
        if not self.on_cuda:
            return {"device": "CPU", "precision": "f32"}
        if _CUDA not in self.session.get_providers():
            raise UnavailableError("ONNX Runtime left the CUDA provider during a run.")
        options = self.session.get_provider_options().get(_CUDA, {})
        return {"device": "CUDA", "precision": "f32", "tf32": options.get("use_tf32", "1") == "1"}

    def _kernels(self) -> list[list[dict[str, Any]]]:
        with open(self.session.end_profiling(), encoding="utf-8", errors="replace") as file:
            events = json.load(file, strict=False)
        runs: list[list[dict[str, Any]]] = [[]]
        for event in events:
            if event["name"] == "model_run":  # written when the run ends
                runs.append([])
            elif event.get("cat") == "Node" and event["name"].endswith("_kernel_time"):
                runs[-1].append(event)
        return [run for run in runs if run]

    def profile(self, inputs: Tensors, more: Callable[[], bool]) -> list[list[tuple[str, str, float]]]:
        if self.on_cuda:
            raise UnavailableError("on CUDA, ONNX Runtime's profiler times a kernel's launch, not its work.")
        infer = self.bind(inputs)
        while more():
            infer()
        return [
            [(event["name"][: -len("_kernel_time")], event["args"]["op_name"], event["dur"] / 1e6) for event in run]
            for run in self._kernels()
        ]

    def cpu_layers(self, inputs: Tensors) -> list[str]:
        self.load(inputs, profile=True)
        try:
            self.bind(inputs)()
        except Exception as error:
            if _NO_CUDA.search(str(error)):
                raise UnavailableError(f"this release does not support the card: {error}") from None
            raise
        kernels = [event for run in self._kernels() for event in run]
        kernels = [event for event in kernels if not event["args"].get("op_name", "").startswith("Memcpy")]
        layers = [event["name"][: -len("_kernel_time")] for event in kernels if event["args"]["provider"] != _CUDA]
        if len(layers) == len(kernels):
            raise UnavailableError("no layer ran on the CUDA provider.")
        return list(dict.fromkeys(layers))

    def release(self) -> None:
        self.session = None
