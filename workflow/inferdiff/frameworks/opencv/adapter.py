"""OpenCV DNN."""

from __future__ import annotations

import ctypes
import os
import re
import tempfile
from contextlib import contextmanager
from typing import Any, Callable, Iterator

import cv2

from inferdiff.worker import driver
from inferdiff.worker.adapter import Adapter, Tensors, UnavailableError, as_array

_READERS = {
    "onnx": "ONNX",
    "darknet": "Darknet",
    "caffe": "Caffe",
    "tensorflow": "Tensorflow",
    "tflite": "TFLite",
}
_SWITCHES = {"winograd": "enableWinograd", "fusion": "enableFusion"}
_WHOLE_FALLBACK = re.compile(r".*(switching to (CPU|FP32)|not supported by the new graph engine).*")
_LAYER_FALLBACK = re.compile(r'fallback to the CPU implementation for the layer "(.*)" of type (\S+)')


@contextmanager
def _captured(lines: list[str]) -> Iterator[None]:
    """OpenCV tells of a fallback only in its log, which it writes past Python's streams."""
    saved = [os.dup(1), os.dup(2)]
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            for number, original in enumerate(saved, 1):
                os.dup2(original, number)
                os.close(original)
            file.seek(0)
            log = file.read()
            os.write(2, log)
            lines += log.decode(errors="replace").splitlines()


class Framework(Adapter):
    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.version = cv2.__version__
        self.net: Any = None
        self.names: list[str] = []
        cv2.setNumThreads(self.threads)
        if self.on_cuda:
            self._check_cuda()

    def _check_cuda(self) -> None:
        # Any build accepts the CUDA backend, and `getAvailableTargets` lists it without a driver.
        build = cv2.getBuildInformation()
        for part in ("NVIDIA CUDA", "cuDNN"):
            if not re.search(part + r":\s+YES", build):
                raise UnavailableError(f"this OpenCV was built without {part}.")
        if cv2.cuda.getCudaEnabledDeviceCount() < 1:
            raise UnavailableError((driver.obstacle() or "the NVIDIA driver is too old for this build") + ".")
        if not cv2.cuda.DeviceInfo(0).isCompatible():
            raise UnavailableError("this OpenCV was built for another card. Set `cuda.arch` to this card's.")

    def load(self, inputs: Tensors, profile: bool = False) -> None:
        reader = getattr(cv2.dnn, "readNetFrom" + _READERS[self.format], None)
        if reader is None:
            raise RuntimeError(f"OpenCV {self.version} has no reader for {_READERS[self.format]} models.")
        files = [self.path, self.weights] if self.weights else [self.path]
        # OpenCV 5's default engine ignores the CUDA backend.
        classic = self.on_cuda and self.format != "darknet" and hasattr(cv2.dnn, "ENGINE_CLASSIC")
        self.net = net = reader(*files, engine=cv2.dnn.ENGINE_CLASSIC) if classic else reader(*files)
        if self.on_cuda:
            net.setPreferableBackend(cv2.dnn.DNN_BACKEND_CUDA)
            net.setPreferableTarget(getattr(cv2.dnn, "DNN_TARGET_" + self.target.upper()))
        else:
            net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
        for switch, value in self.switches.items():
            if not hasattr(net, _SWITCHES[switch]):
                raise UnavailableError(f"OpenCV {self.version} has no switch `{switch}`.")
            getattr(net, _SWITCHES[switch])(value)
        declared = self.output_names and set(self.output_names) <= set(net.getLayerNames())
        self.names = self.output_names if declared else list(net.getUnconnectedOutLayersNames())

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        # A bare 3-D array would be read as an image with channels.
        wrap = getattr(cv2, "Mat", None)
        blobs = [
            (
                wrap(array, wrap_channels=False) if wrap and array.ndim == 3 else array,
                name if len(inputs) > 1 else "",
            )
            for name, array in inputs.items()
        ]
        net, names = self.net, self.names

        def infer() -> Any:
            for blob, name in blobs:
                net.setInput(blob, name)
            return net.forward(names)

        return infer

    def name_outputs(self, result: Any) -> Tensors:
        return {name: as_array(value) for name, value in zip(self.names, result)}

    def in_effect(self) -> dict[str, Any]:
        if not self.on_cuda:
            return {"device": "CPU", "precision": "f32"}
        # It asks cuDNN for plain float32 arithmetic.
        return {"device": "CUDA", "precision": "f16" if "fp16" in self.target else "f32", "tf32": False}

    def profile(self, inputs: Tensors, more: Callable[[], bool]) -> list[list[tuple[str, str, float]]]:
        if self.on_cuda:
            raise UnavailableError("OpenCV's profiler sees only its CPU backend.")
        infer = self.bind(inputs)
        names = list(self.net.getLayerNames())
        operators = [self.net.getLayer(self.net.getLayerId(name)).type for name in names]
        runs = []
        while more():
            infer()
            ticks = as_array(self.net.getPerfProfile()[1]).ravel()
            runs.append(list(zip(names, operators, (ticks / cv2.getTickFrequency()).tolist())))
        return runs

    def cpu_layers(self, inputs: Tensors) -> list[str]:
        log: list[str] = []
        with _captured(log):
            self.load(inputs)
            self.bind(inputs)()
        for line in log:
            if _WHOLE_FALLBACK.match(line):
                raise UnavailableError("OpenCV left the target: " + line)
        found = filter(None, map(_LAYER_FALLBACK.search, log))
        layers = list(dict.fromkeys(match[1] for match in found if match[2] != "__NetInputLayer__"))
        computing = [
            name
            for name in self.net.getLayerNames()
            if self.net.getLayer(self.net.getLayerId(name)).type not in ("Identity", "Const")
        ]
        if layers and set(computing) <= set(layers):
            raise UnavailableError("every layer fell back to the CPU: the CUDA backend supports none of them.")
        return layers

    def release(self) -> None:
        self.net = None
