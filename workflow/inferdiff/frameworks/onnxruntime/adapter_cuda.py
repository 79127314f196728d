"""Puts a session on the CUDA provider, and proves that it runs there."""

from __future__ import annotations

import os
import re
from typing import Any, Callable

import onnxruntime

from inferdiff.worker import driver
from inferdiff.worker.adapter import UnavailableError, captured_log, check_gpu_support

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"
_LIBRARIES = os.path.join(os.path.dirname(onnxruntime.__file__), "capi")
_PROVIDER = os.path.join(_LIBRARIES, "libonnxruntime_providers_cuda.so")
_UNKNOWN_OPTION = re.compile(r'Unknown provider option: "(.+?)"')
_REFUSED_OPTION = re.compile(r'Failed to parse provider option "(.+?)"')
_BEFORE_SECOND_SESSION = re.compile(r"^EP Error (.*?)(?: when using .*?)?\nFalling back to ", re.DOTALL | re.MULTILINE)


def _why_not_cuda(otherwise: str) -> UnavailableError:
    import shutil
    import subprocess

    if os.path.exists(_PROVIDER) and shutil.which("ldd"):
        listing = subprocess.run(["ldd", _PROVIDER], capture_output=True, text=True).stdout
        missing = set(re.findall(r"(\S+) => not found", listing)) - {"libcuda.so.1", *os.listdir(_LIBRARIES)}
        if missing:
            return UnavailableError("the CUDA provider lacks the libraries " + ", ".join(sorted(missing)) + ".")
    return UnavailableError((driver.obstacle() or otherwise) + ".")


def check_build() -> None:
    if CUDA not in onnxruntime.get_available_providers():
        raise UnavailableError("this ONNX Runtime was built without CUDA.")
    # With no driver, the provider of 1.19 segfaults as it is loaded, which would pass for the model's crash.
    if os.path.exists(_PROVIDER) and driver.obstacle():
        raise _why_not_cuda("there is no device")


def gpu_code() -> list[list[str]]:
    from inferdiff.worker import fatbins

    return fatbins.read(_PROVIDER) if os.path.exists(_PROVIDER) else []


def open_session(create: Callable[..., Any], options: dict[str, str], ignore: Callable[[str, str], None]) -> Any:
    """When the provider fails to start, some releases raise. Others print the error and start a second session.

    That one may be on the CPU, or on CUDA with none of the options, so it is never used.
    """
    log: list[str] = []
    session = failure = None
    try:
        with captured_log(log):
            session = create(providers=[(CUDA, options), CPU])
    except Exception as error:
        failure = error
    messages = "\n".join([*log, str(failure or "")])
    unknown, refused = _UNKNOWN_OPTION.search(messages), _REFUSED_OPTION.search(messages)
    if unknown and unknown[1] in options:
        del session
        ignore(f"provider.{unknown[1]}", f"the CUDA provider of {onnxruntime.__version__} does not know it")
        return open_session(create, {key: options[key] for key in options if key != unknown[1]}, ignore)
    if refused and refused[1] in options:
        raise UnavailableError(
            f"the option provider.{refused[1]} is `{options[refused[1]]}`, which this release refuses."
        )
    first_error = _BEFORE_SECOND_SESSION.search(messages)
    if session and CUDA in session.get_providers() and not first_error:
        session.disable_fallback()
        return session
    check_gpu_support(messages)
    if session and first_error:
        raise UnavailableError("the CUDA provider did not start: " + " ".join(first_error[1].split()))
    raise failure or _why_not_cuda("the CUDA provider did not start; its log says why")


def device(session: Any) -> dict[str, Any]:
    if CUDA not in session.get_providers():
        raise UnavailableError("ONNX Runtime left the CUDA provider during a run.")
    options = session.get_provider_options().get(CUDA, {})
    return {"device": "CUDA", "precision": "f32", "tf32": options.get("use_tf32", "1") == "1"}


def run_once(infer: Callable[[], Any]) -> None:
    """Kernels are loaded as they are first needed, so only an inference shows that the GPU is too new or old."""
    try:
        infer()
    except Exception as error:
        check_gpu_support(str(error))
        raise


def cpu_layers(kernels: list[dict[str, Any]]) -> list[str]:
    """From the profiler's record of the provider that ran each kernel."""
    computing = [event for event in kernels if not event["args"].get("op_name", "").startswith("Memcpy")]
    layers = [event["name"] for event in computing if event["args"]["provider"] != CUDA]
    if len(layers) == len(computing):
        raise UnavailableError("no layer ran on the CUDA provider.")
    return list(dict.fromkeys(layers))


def require_gpu(infer: Callable[[], Any]) -> None:
    from inferdiff.worker import placement

    placement.require_gpu(infer, proven_otherwise=True)  # the profile has listed kernels on the GPU
