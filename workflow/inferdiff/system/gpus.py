"""The CUDA GPUs that this process may use."""

import ctypes
import os
import re
import uuid
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from inferdiff.records.hardware import Gpu

_CAPABILITY_ATTRIBUTES = (75, 76)
_OLDEST_CAPABILITY = {10: 3.0, 11: 3.5, 12: 5.0, 13: 7.5}  # by CUDA's major version
# The first CUDA that compiles for a compute capability. Earlier GPUs are known to every CUDA that we use.
_FIRST_CUDA = {
    8.0: (11, 0),
    8.6: (11, 1),
    8.7: (11, 4),
    8.8: (13, 0),
    8.9: (11, 8),
    9.0: (11, 8),
    10.0: (12, 8),
    10.1: (12, 8),
    10.3: (12, 9),
    11.0: (13, 0),
    12.0: (12, 8),
    12.1: (12, 9),
}


def ask(function: str, *arguments: object) -> Any:
    """NVML's answer, or None: the driver or pynvml may lack any call, and some machines have CUDA but no NVML."""
    import pynvml

    try:
        return getattr(pynvml, function)(*arguments) if hasattr(pynvml, function) and _nvml_starts() else None
    except pynvml.NVMLError:
        return None


@cache
def _nvml_starts() -> bool:
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return False
    return True


def _library(name: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name)
    except OSError:
        return None


def _from_driver(cuda: ctypes.CDLL) -> list[Gpu]:
    """The driver itself applies CUDA_VISIBLE_DEVICES, in its own order, which is not NVML's."""

    def number(function: Callable[..., int], *arguments: int) -> int:
        value = ctypes.c_size_t()
        function(ctypes.byref(value), *arguments)
        return value.value

    if cuda.cuInit(0):
        return []
    gpus = []
    for ordinal in range(number(cuda.cuDeviceGetCount)):
        device = number(cuda.cuDeviceGet, ordinal)
        name, raw = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
        cuda.cuDeviceGetName(name, len(name), device)
        # Only the second version tells the instances of a MIG GPU apart.
        getattr(cuda, "cuDeviceGetUuid_v2" if hasattr(cuda, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid")(raw, device)
        gpus.append(
            Gpu(
                uuid=f"{'MIG' if b' MIG ' in name.value else 'GPU'}-{uuid.UUID(bytes=raw.raw)}",
                name=name.value.decode(),
                capability=".".join(str(number(cuda.cuDeviceGetAttribute, x, device)) for x in _CAPABILITY_ATTRIBUTES),
                memory_bytes=number(cuda.cuDeviceTotalMem_v2, device),
                driver=ask("nvmlSystemGetDriverVersion"),
                driver_cuda=number(cuda.cuDriverGetVersion) // 1000,
            )
        )
    return gpus


def _from_nvml() -> list[Gpu]:
    gpus = []
    for index in range(ask("nvmlDeviceGetCount") or 0):
        handle = ask("nvmlDeviceGetHandleByIndex", index)
        if handle and (identity := ask("nvmlDeviceGetUUID", handle)):
            capability = ask("nvmlDeviceGetCudaComputeCapability", handle)
            memory = ask("nvmlDeviceGetMemoryInfo", handle)
            gpus.append(
                Gpu(
                    uuid=identity,
                    name=ask("nvmlDeviceGetName", handle) or "unknown GPU",
                    capability=capability and ".".join(map(str, capability)),
                    memory_bytes=memory and memory.total,
                    driver=ask("nvmlSystemGetDriverVersion"),
                    driver_cuda=(ask("nvmlSystemGetCudaDriverVersion") or 0) // 1000 or None,
                )
            )
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return gpus
    shown: list[Gpu] = []
    for word in map(str.strip, chosen.split(",")):
        matches = [gpu for index, gpu in enumerate(gpus) if word == str(index) or (word and gpu.uuid.startswith(word))]
        if not matches:  # as in CUDA, the list ends at its first invalid entry
            break
        shown.append(matches[0])
    return shown


@cache
def visible() -> list[Gpu]:
    if (cuda := _library("libcuda.so.1")) and (gpus := _from_driver(cuda)):
        return gpus
    return _from_nvml() if _library("libnvidia-ml.so.1") else []


def usable() -> list[Gpu]:
    """Those of the first GPU's kind, so that a comparison stays on one kind."""
    gpus = visible()
    return [gpu for gpu in gpus if (gpu.name, gpu.memory_bytes) == (gpus[0].name, gpus[0].memory_bytes)]


def _release(cuda: int | str) -> tuple[int, int]:
    """A bare major version stands for its last release."""
    major, minor, *_ = (*map(int, str(cuda).split(".")), 99)
    return major, minor


def first_cuda(capability: str) -> tuple[int, int] | None:
    """The first CUDA that compiles for such a GPU. None for a GPU that is older or newer than we know."""
    return _FIRST_CUDA.get(float(capability))


def obstacle(gpu: Gpu, cuda: int | str, compiling: bool = False) -> str | None:
    """Why a build with this CUDA, such as 12 or "12.1", cannot run on the GPU, or with `compiling` be made for it."""
    major = _release(cuda)[0]
    if gpu.driver_cuda and gpu.driver_cuda < major:
        return f"the driver is too old: it runs CUDA {gpu.driver_cuda}, and this build needs {major}. Upgrade it."
    if not gpu.capability:
        return None
    oldest = _OLDEST_CAPABILITY.get(major, 0)
    if float(gpu.capability) < oldest:
        return f"{gpu.name} has compute capability {gpu.capability}, and CUDA {major} needs {oldest}."
    if compiling and (first := first_cuda(gpu.capability)) and _release(cuda) < first:
        return (
            f"{gpu.name} is too new for CUDA {cuda}: compute capability {gpu.capability} needs CUDA "
            f"{first[0]}.{first[1]} or later. Name such a toolkit in `cuda.toolkit`."
        )
    return None


def code_for(capability: str, architectures: list[str]) -> Literal["sm", "compute"] | None:
    """Whether the GPU can take machine code from these, such as `sm_80`, or else has to compile their PTX.

    Machine code also runs on later GPUs of its generation, and PTX on all later ones. Code such as `sm_90a` is for
    one GPU alone.
    """
    own, fitting = int(capability.replace(".", "")), set()
    for kind, number, exact in re.findall(r"(sm|compute)_(\d+)(a?)", " ".join(architectures)):
        is_later = int(number) < own and not exact and (kind == "compute" or int(number) // 10 == own // 10)
        if int(number) == own or is_later:
            fitting.add(kind)
    return "sm" if "sm" in fitting else "compute" if fitting else None
