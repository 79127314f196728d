"""Puts a network on the CUDA backend, and proves that it runs there.

Any build accepts that backend, and falls back to the CPU with at most a line in its log. So silence proves
nothing. A layer counts as on the GPU only where the network says so after an inference, and `placement` then
tests that the GPU really works.
"""

from __future__ import annotations

import re
from typing import Any, Callable

import cv2

from inferdiff.worker import driver
from inferdiff.worker.adapter import UnavailableError, captured_log, check_gpu_support

_LEFT_TARGET = re.compile(r"switching to (CPU|FP32)|not supported by the new graph engine|the whole graph on CPU")
# In the classic engine's dump, a group of fused layers: the first one's name and type, then their backend.
_DUMPED_GROUP = re.compile(r'\[label="\{?(.*?)\\n(\w+)\\n.*(?:\\[ln])(\w+)/\w+\\n[ }]*"')
_CHOSEN_EXECUTOR = re.compile(r"finalize op #\d+ '(.*)' \((\w+)\) -> (\w+)")
_NOT_COMPUTING = ("Identity", "Const", "__NetInputLayer__")
_NEW_ENGINE_CONVOLUTION = "Conv2"


def check_build() -> None:
    # `getAvailableTargets` is no test: it lists CUDA even without a driver.
    build = cv2.getBuildInformation()
    for part in ("NVIDIA CUDA", "cuDNN"):
        if not re.search(part + r":\s+YES", build):
            raise UnavailableError(f"this OpenCV was built without {part}.")
    if cv2.cuda.getCudaEnabledDeviceCount() < 1:
        raise UnavailableError((driver.obstacle() or "the NVIDIA driver is too old for this build") + ".")
    device_info = getattr(cv2.cuda, "DeviceInfo", None) or cv2.cuda_DeviceInfo  # its only name in 4.5
    if not device_info(0).isCompatible():
        raise UnavailableError("this OpenCV was built for another GPU. Set `cuda.arch` to this GPU's.")


def gpu_code() -> list[list[str]]:
    build = cv2.getBuildInformation()
    listed = {"sm": re.findall(r"NVIDIA GPU arch:(.*)", build), "compute": re.findall(r"NVIDIA PTX archs:(.*)", build)}
    return [[f"{kind}_{number}" for kind in listed for number in " ".join(listed[kind]).split()]]


def select(net: Any, target: str) -> None:
    net.setPreferableBackend(cv2.dnn.DNN_BACKEND_CUDA)
    net.setPreferableTarget(getattr(cv2.dnn, "DNN_TARGET_" + target.upper()))


def _check_layers(net: Any) -> None:
    """An inference leaves in each layer the target that it ran on."""
    layers = [net.getLayer(net.getLayerId(name)) for name in net.getLayerNames()]
    # The new engine gives a convolution on the GPU to an object that Python cannot see.
    targets = {layer.preferableTarget for layer in layers if layer and layer.type != _NEW_ENGINE_CONVOLUTION}
    if targets and targets.isdisjoint((cv2.dnn.DNN_TARGET_CUDA, cv2.dnn.DNN_TARGET_CUDA_FP16)):
        raise UnavailableError("OpenCV ran every layer on the CPU.")


def device(net: Any, target: str) -> dict[str, Any]:
    _check_layers(net)
    # Releases without this setting ask cuDNN for plain float32. In those that have it, it is on by default.
    return {"device": "CUDA", "precision": "f16" if "fp16" in target else "f32", "tf32": hasattr(net, "enableTF32")}


def cpu_layers(load: Callable[[], tuple[Any, Callable[[], Any]]]) -> list[str]:
    """`load` returns the network and its inference."""
    from inferdiff.worker import placement

    log: list[str] = []
    try:
        with captured_log(log):
            net, infer = load()
            infer()
    except cv2.error as error:
        check_gpu_support(str(error))
        raise
    for line in filter(_LEFT_TARGET.search, log):
        raise UnavailableError("OpenCV left the target: " + line)
    _check_layers(net)
    dumped = _DUMPED_GROUP.findall(net.dump())
    placed = dumped or _CHOSEN_EXECUTOR.findall("\n".join(log))
    backends = {name: backend for name, operator, backend in placed if operator not in _NOT_COMPUTING}
    if "CUDA" not in backends.values():
        raise UnavailableError("OpenCV names no layer that ran on the GPU.")
    placement.require_gpu(infer, proven_otherwise=bool(dumped))  # a log alone is not enough
    return [name for name, backend in backends.items() if backend != "CUDA"]
