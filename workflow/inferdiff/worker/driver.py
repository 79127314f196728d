"""The CUDA driver, asked directly."""

from __future__ import annotations

import ctypes

_INSUFFICIENT_DRIVER = 35
_NO_DEVICE = 100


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
        cuda = ctypes.CDLL("libcuda.so.1")
        device, context = ctypes.c_int(), ctypes.c_void_p()
        cuda.cuDeviceGet(ctypes.byref(device), 0)
        cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
