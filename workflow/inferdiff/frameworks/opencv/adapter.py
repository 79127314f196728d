"""OpenCV DNN."""

from __future__ import annotations

import copy
import os
import re
from typing import Any, Callable

import cv2

from inferdiff.frameworks.opencv import adapter_blobs, adapter_cuda
from inferdiff.worker import host
from inferdiff.worker.adapter import Adapter, Tensors, UnavailableError, as_array

_READERS = {
    "onnx": "ONNX",
    "darknet": "Darknet",
    "caffe": "Caffe",
    "tensorflow": "Tensorflow",
    "tflite": "TFLite",
}
_SWITCHES = {"winograd": "enableWinograd", "fusion": "enableFusion"}
# OpenCV 4 has the classic engine, 5.0 has both, and later releases have only the new one.
_HAS_BOTH_ENGINES = hasattr(cv2.dnn, "ENGINE_CLASSIC")
_DEFAULT_ENGINE = "new" if hasattr(cv2.dnn, "ENGINE_AUTO") else "classic"


def _readable(files: list[str], setup: dict[str, Any]) -> tuple[str | None, list[str]]:
    """On Windows, OpenCV opens no path with an accent. It then gets plain names, to read from within their folder."""
    if os.name != "nt" or "".join(files).isascii():
        return None, files
    names = [os.path.basename(path) for path in files]
    if "".join(names).isascii() and len(set(map(os.path.dirname, files))) == 1:
        return os.path.dirname(files[0]), names
    import shutil

    names = [f"{at}{os.path.splitext(path)[1]}" for at, path in enumerate(files)]
    for path, name in zip(files, names):
        shutil.copyfile(path, os.path.join(setup["scratch"], name))
    return setup["scratch"], names


class Framework(Adapter):
    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.version = cv2.__version__
        # What `git describe` said: a tag, a commit, or both.
        described = re.search(r"Version control:\s+(?:\S+-g(?=[0-9a-f]{7}))?(\S+)", cv2.getBuildInformation())
        self.commit = described[1] if described and described[1] != "unknown" else None
        self.net: Any = None
        self.names: list[str] = []
        self.folder, self.files = _readable([path for path in (self.path, self.weights) if path], setup)
        cv2.setNumThreads(self.threads)
        if self.on_cuda:
            adapter_cuda.check_build()

    def _engine_argument(self) -> dict[str, int]:
        # In 5.0, the new engine ignores the CUDA backend.
        default = "classic" if self.on_cuda and _HAS_BOTH_ENGINES else "auto"
        engine = self.switches.get("engine") or self.options.get("engine", "auto")
        engine = default if engine == "auto" else engine
        if _HAS_BOTH_ENGINES:
            return {} if engine == "auto" else {"engine": getattr(cv2.dnn, "ENGINE_" + engine.upper())}
        reason = f"OpenCV {self.version} has only the {_DEFAULT_ENGINE} engine"
        if "engine" in self.switches:
            raise UnavailableError(f"{reason}, and so no switch `engine`.")
        if engine not in ("auto", _DEFAULT_ENGINE):
            self.ignore(f"engine: {engine}", reason)
        return {}

    def seed(self, seed: int) -> None:
        cv2.setRNGSeed(seed)

    def load(self, inputs: Tensors, profile: bool = False) -> None:
        reader = getattr(cv2.dnn, "readNetFrom" + _READERS[self.format], None)
        if reader is None:
            raise RuntimeError(f"OpenCV {self.version} has no reader for {_READERS[self.format]} models.")
        with host.inside(self.folder):
            self.net = net = reader(*self.files, **self._engine_argument())
        if self.on_cuda:
            adapter_cuda.select(net, self.target)
        else:
            net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
        for switch, method in _SWITCHES.items():
            if switch in self.switches:
                if not hasattr(net, method):
                    raise UnavailableError(f"OpenCV {self.version} has no switch `{switch}`.")
                getattr(net, method)(self.switches[switch])
        declared = self.output_names and set(self.output_names) <= set(net.getLayerNames())
        self.names = self.output_names if declared else list(net.getUnconnectedOutLayersNames())

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        blobs = [
            (adapter_blobs.as_blob(name, value, self.format), name if len(inputs) > 1 else "")
            for name, value in inputs.items()
        ]
        net, names = self.net, self.names

        def infer() -> Any:
            for blob, name in blobs:
                net.setInput(blob, name)
            return net.forward(names)

        return infer

    def caller(self, inputs: Tensors) -> Adapter:
        """A network holds its inputs and its buffers, so each thread needs its own."""
        own = copy.copy(self)
        own.load(inputs)
        return own

    def name_outputs(self, result: Any) -> Tensors:
        return {name: adapter_blobs.from_blob(value, self.format) for name, value in zip(self.names, result)}

    def device(self) -> dict[str, Any]:
        return adapter_cuda.device(self.net, self.target) if self.on_cuda else {"device": "CPU", "precision": "f32"}

    def profile(self, inputs: Tensors, more: Callable[[], bool]) -> list[list[tuple[str, str, float]]]:
        if self.on_cuda:
            raise UnavailableError("OpenCV's profiler sees only its CPU backend.")
        infer = self.bind(inputs)
        infer()  # the new engine fuses and renames its layers in the first inference
        names = list(self.net.getLayerNames())
        operators = [self.net.getLayer(self.net.getLayerId(name)).type for name in names]
        runs = []
        while more():
            infer()
            ticks = as_array(self.net.getPerfProfile()[1]).ravel()
            runs.append(list(zip(names, operators, (ticks / cv2.getTickFrequency()).tolist())))
        return runs

    def gpu_code(self) -> list[list[str]]:
        return adapter_cuda.gpu_code()

    def cpu_layers(self, inputs: Tensors) -> list[str]:
        def load() -> tuple[Any, Callable[[], Any]]:
            self.load(inputs)
            return self.net, self.bind(inputs)

        return adapter_cuda.cpu_layers(load)

    def release(self) -> None:
        self.net = None
