"""ONNX Runtime."""

from __future__ import annotations

import copy
import json
import os
import re
from functools import partial
from typing import Any, Callable

import onnxruntime

from inferdiff.frameworks.onnxruntime import adapter_cuda, adapter_graphs, adapter_passes
from inferdiff.worker.adapter import Adapter, Tensors, UnavailableError, as_arrays, as_flag

_LEVELS = {"all": "ENABLE_ALL", "extended": "ENABLE_EXTENDED", "basic": "ENABLE_BASIC", "none": "DISABLE_ALL"}
_ARENAS = {"power_of_two": "kNextPowerOfTwo", "as_requested": "kSameAsRequested"}
_KERNEL = "_kernel_time"
_GRAPH = "enable_cuda_graph"


def _converted(text: str, default: Any, option: str) -> Any:
    """An option's text, in the type that this release gives the attribute."""
    members = getattr(type(default), "__members__", None)
    value: Any
    if members:
        word = text.rpartition(".")[2].upper()
        value, expected = members.get(word, members.get("ORT_" + word)), "one of " + ", ".join(members)
    elif isinstance(default, bool):
        value, expected = as_flag(text), "true or false"
    elif isinstance(default, int):
        value, expected = int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else None, "a whole number"
    else:
        return text
    if value is None:
        raise UnavailableError(f"the option {option} is `{text}`, and this release takes {expected}.")
    return value


def _zero_or_one(text: str) -> str:
    """Config entries and provider options are compared with "1", so `true` would turn one off."""
    return {"true": "1", "false": "0"}.get(text.lower(), text)


class Framework(Adapter):
    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.version = onnxruntime.__version__
        commit = re.search(r"git-commit-id=(\w+)", getattr(onnxruntime, "get_build_info", str)())
        self.commit = commit[1] if commit else None
        self.scratch: str = setup["scratch"]
        self.session: Any = None
        self.graphs: adapter_graphs.Graphs | None = None
        switched_off = self.switches.get("disabled_optimizers", "").split(",")
        self.disabled: list[str] = [*self.options.get("disabled_optimizers", []), *filter(None, switched_off)]
        if self.on_cuda:
            adapter_cuda.check_build()

    def _session_options(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.inter_op_num_threads = 1
        for name, text in self.options.get("session", {}).items():
            if isinstance(getattr(type(options), name, None), property):
                setattr(options, name, _converted(text, getattr(options, name), f"session.{name}"))
            else:
                self.ignore(f"session.{name}", f"SessionOptions has no such attribute in {self.version}")
        for key, text in self.options.get("config", {}).items():
            options.add_session_config_entry(key, _zero_or_one(text))
        for path in self.options.get("custom_ops", []):
            options.register_custom_ops_library(path)
        # Switches come last, so that a workaround is tried even against an option.
        if "cpu_arena" in self.switches:
            options.enable_cpu_mem_arena = self.switches["cpu_arena"]
        if "memory_pattern" in self.switches:
            options.enable_mem_pattern = self.switches["memory_pattern"]
        if "optimization" in self.switches:
            level = "ORT_" + _LEVELS[self.switches["optimization"]]
            options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        return options

    def _provider_options(self) -> dict[str, str]:
        options = {key: _zero_or_one(text) for key, text in self.options.get("provider", {}).items()}
        if "cuda_arena" in self.switches:
            options["arena_extend_strategy"] = _ARENAS[self.switches["cuda_arena"]]
        if "conv_search" in self.switches:
            options["cudnn_conv_algo_search"] = self.switches["conv_search"].upper()
        return options

    def _open(self, options: Any, disabled: list[str]) -> Any:
        arguments = {"disabled_optimizers": disabled} if disabled and adapter_passes.can_disable() else {}
        create = partial(onnxruntime.InferenceSession, self.path, options, **arguments)
        if self.on_cuda:
            return adapter_cuda.open_session(create, self._provider_options(), self.ignore)
        return create(providers=[adapter_cuda.CPU])

    def seed(self, seed: int) -> None:
        if hasattr(onnxruntime, "set_seed"):
            onnxruntime.set_seed(seed)

    def load(self, inputs: Tensors, profile: bool = False) -> None:
        options = self._session_options()
        if profile:
            options.enable_profiling = True
            options.profile_file_prefix = os.path.join(self.scratch, "profile")
        self.session = self._open(options, self.disabled)
        replays = self._provider_options().get(_GRAPH) == "1" and f"provider.{_GRAPH}" not in self.ignored
        self.graphs = adapter_graphs.Graphs(self.session) if self.on_cuda and replays else None

    def check_options(self) -> None:
        for key in self.options.get("config", {}):
            if not adapter_passes.library_holds(key):
                self.ignore(f"config.{key}", f"{self.version} does not know this key")
        for key in () if self.on_cuda else self.options.get("provider", {}):
            self.ignore(f"provider.{key}", "the CPU provider takes no options")
        for name in self.disabled:
            if not adapter_passes.can_disable():
                self.ignore(f"disabled_optimizers: {name}", f"{self.version} cannot turn single passes off")
            elif not adapter_passes.exists(name):
                self.ignore(f"disabled_optimizers: {name}", f"{self.version} has no pass of this name")
        session = self.options.get("session", {})
        parallel = "PARALLEL" in session.get("execution_mode", "").upper()
        several = int(session.get("inter_op_num_threads", 1)) > 1
        if several and not parallel:
            self.ignore("session.inter_op_num_threads", "it needs execution_mode: ORT_PARALLEL")
        elif parallel and not several:
            self.ignore("session.execution_mode", "it needs inter_op_num_threads of 2 or more")

    def passes(self, inputs: Tensors) -> list[str]:
        def optimise(disabled: list[str], saved_to: str) -> None:
            options = self._session_options()
            options.optimized_model_filepath = saved_to
            options.log_severity_level = adapter_passes.INFO
            self._open(options, self.disabled + disabled)

        return adapter_passes.applied(optimise, os.path.join(self.scratch, "optimised.onnx"))

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        if self.graphs:
            return self.graphs.bind(inputs)
        # NumPy's fixed-width strings would keep their padding in some releases.
        feed = {
            name: value.astype(object) if not isinstance(value, list) and value.dtype.kind == "U" else value
            for name, value in inputs.items()
        }
        return partial(self.session.run, None, feed)

    def caller(self, inputs: Tensors) -> Adapter:
        """A session takes several threads at once, unless it replays a graph."""
        if not self.graphs:
            return self
        own = copy.copy(self)
        own.load(inputs)
        return own

    def name_outputs(self, result: Any) -> Tensors:
        return as_arrays(zip((output.name for output in self.session.get_outputs()), result))

    def device(self) -> dict[str, Any]:
        return adapter_cuda.device(self.session) if self.on_cuda else {"device": "CPU", "precision": "f32"}

    def _kernels(self) -> list[list[dict[str, Any]]]:
        """For each inference, the profiler's record of each kernel, under its layer's name."""
        with open(self.session.end_profiling(), encoding="utf-8", errors="replace") as file:
            events = json.load(file, strict=False)
        runs: list[list[dict[str, Any]]] = [[]]
        for event in events:
            if event["name"] == "model_run":  # written when the run ends
                runs.append([])
            elif event.get("cat") == "Node" and event["name"].endswith(_KERNEL):
                runs[-1].append({**event, "name": event["name"][: -len(_KERNEL)]})
        return [run for run in runs if run]

    def profile(self, inputs: Tensors, more: Callable[[], bool]) -> list[list[tuple[str, str, float]]]:
        if self.on_cuda:
            raise UnavailableError("on CUDA, ONNX Runtime's profiler times a kernel's launch, not its work.")
        infer = self.bind(inputs)
        while more():
            infer()
        return [
            [(event["name"], event["args"]["op_name"], event["dur"] / 1e6) for event in run] for run in self._kernels()
        ]

    def gpu_code(self) -> list[list[str]]:
        return adapter_cuda.gpu_code()

    def cpu_layers(self, inputs: Tensors) -> list[str]:
        self.load(inputs, profile=True)
        adapter_cuda.run_once(self.bind(inputs))
        layers = adapter_cuda.cpu_layers([event for run in self._kernels() for event in run])
        adapter_cuda.require_gpu(self.bind(inputs))
        return layers

    def release(self) -> None:
        self.session = self.graphs = None
