"""A stand-in for onnxruntime-gpu on an 11 GiB GPU. Its ReduceMean asks for EXTRA times its input.

It tells the stand-in NVML what it holds, counting each byte of input as 512, so that tests stay small.
"""

import ctypes
import functools
import json
import os
import time
import types

__version__ = "1.10.0"
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
CONTEXT_BYTES = 300 << 20
GPU_BYTES = 11 << 30
SessionOptions = functools.partial(types.SimpleNamespace, intra_op_num_threads=0)
LEAKED = [0]


def get_available_providers():
    return [CUDA, CPU]


def _hold(size):
    if "NVML_STATE" in os.environ:
        gpu = os.environ["CUDA_VISIBLE_DEVICES"][4]
        path = os.path.join(os.environ["NVML_STATE"], f"process.{gpu}.{os.getpid()}")
        draft = os.path.join(os.environ["NVML_STATE"], f"draft.{os.getpid()}")
        with open(draft, "w") as file:
            file.write(str(CONTEXT_BYTES + LEAKED[0] + size))
        os.replace(draft, path)


def _compile(*kernels):
    """As the driver does, for a build with PTX alone. Each kernel takes COMPILE_S, unless the cache has it."""
    for kernel in kernels if "COMPILE_S" in os.environ else ():
        cached = os.path.join(os.environ.get("CUDA_CACHE_PATH", "/proc"), str(kernel))
        if not os.path.exists(cached):
            with open(os.path.join(os.environ["NVML_STATE"], "compiled"), "a") as log:
                print(os.environ.get("CUDA_MODULE_LOADING", "LAZY"), file=log)
            time.sleep(float(os.environ["COMPILE_S"]))
            open(cached, "w").close()


class InferenceSession:
    def __init__(self, path, options, providers):
        self.options = options
        is_eager = os.environ.get("CUDA_MODULE_LOADING") == "EAGER"
        if is_eager and "NO_ROOM_FOR_KERNELS" in os.environ:
            raise RuntimeError("CUDA failure 2: out of memory")
        _compile(*range(8 if is_eager else 1))

    def get_providers(self):
        return [CPU] if "SILENT_FALLBACK" in os.environ else [CUDA, CPU]

    def get_provider_options(self):
        return {CUDA: {"use_tf32": "1"}}

    def disable_fallback(self):
        pass

    def get_outputs(self):
        return [types.SimpleNamespace(name="out")]

    def run(self, names, inputs):
        _compile(len(inputs["data"]))
        size = inputs["data"].nbytes * 512
        wanted = size * (1 + int(os.environ.get("EXTRA", 0)))
        if CONTEXT_BYTES + wanted > GPU_BYTES:
            raise RuntimeError(os.environ.get("WHEN_FULL", "Failed to allocate memory for requested buffer"))
        LEAKED[0] += int(os.environ.get("LEAK", 0))
        _hold(wanted)
        if "NVML_STATE" in os.environ and "CPU_UNANNOUNCED" not in os.environ:
            ctypes.CDLL("libcuda.so.1").stand_in_kernel()
        time.sleep(float(os.environ.get("PAUSE_S", 0.1)))
        _hold(size)
        return [inputs["data"].mean(axis=(0, 2, 3), keepdims=True)]

    def end_profiling(self):
        on_cpu = os.environ.get("ON_CPU", "").split()
        events = [
            {"cat": "Node", "name": f"{name}_kernel_time", "args": {"provider": CPU if name in on_cpu else CUDA}}
            for name in ("mean", "cast")
        ]
        with open(self.options.profile_file_prefix, "w") as file:
            json.dump(events, file)
        return self.options.profile_file_prefix
