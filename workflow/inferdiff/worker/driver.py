"""The CUDA driver's own API, which needs no toolkit."""

from __future__ import annotations

import contextlib
import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p
from typing import Any

_INSUFFICIENT_DRIVER = 35
_NO_DEVICE = 100
# As declared in cuda.h. Without them, ctypes would cut addresses and sizes to 32 bits.
PARAMETERS: dict[str, list[Any]] = {
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuEventCreate": [POINTER(c_void_p), c_uint],
    "cuEventElapsedTime": [POINTER(c_float), c_void_p, c_void_p],
    "cuEventRecord": [c_void_p, c_void_p],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuInit": [c_uint],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemsetD8_v2": [c_uint64, c_ubyte, c_size_t],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuModuleLoadData": [POINTER(c_void_p), c_char_p],
    "cuStreamCreate": [POINTER(c_void_p), c_uint],
    "cuStreamQuery": [c_void_p],
    "cuStreamSynchronize": [c_void_p],
}


class DriverError(Exception):
    """Names the call that failed, and the driver's error."""


class Driver:
    """The first visible GPU, through the primary context that the frameworks use too."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.device = self.get("cuDeviceGet", 0)
        self.context = self.get("cuDevicePrimaryCtxRetain", self.device)

    def status(self, name: str, *arguments: Any) -> int:
        function = getattr(self.library, name)
        function.argtypes = PARAMETERS[name]
        return int(function(*arguments))

    def call(self, name: str, *arguments: Any) -> None:
        code = self.status(name, *arguments)
        if code:
            text = c_char_p()
            self.status("cuGetErrorName", code, ctypes.byref(text))
            raise DriverError(f"{name} failed with {(text.value or b'an unknown error').decode()} ({code})")

    def get(self, name: str, *arguments: Any) -> Any:
        """Calls a function that returns a value through its first parameter."""
        result = PARAMETERS[name][0]._type_()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value


def obstacle() -> str | None:
    """Why no CUDA program can run here, if none can."""
    try:
        code = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        return "there is no NVIDIA driver (libcuda.so.1), and so no device"
    known = {
        0: None,
        _INSUFFICIENT_DRIVER: "the NVIDIA driver is too old",
        _NO_DEVICE: "no CUDA device is visible",
    }
    return known.get(code, f"the NVIDIA driver does not start (CUDA error {code})")


def create_context() -> None:
    """Makes the primary context, which the frameworks then share: its time and memory are not theirs."""
    if obstacle() is None:
        with contextlib.suppress(DriverError):  # the framework meets the same error, and reports it
            Driver()
