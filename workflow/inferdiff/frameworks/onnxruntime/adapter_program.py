"""Watches ONNX Runtime inside the user's own program."""

from __future__ import annotations

from functools import wraps
from typing import Any

import onnxruntime

from inferdiff.worker.hooks import Watch

_CUDA = "CUDAExecutionProvider"


def gpu_code() -> list[list[str]]:
    from inferdiff.frameworks.onnxruntime import adapter_cuda

    return adapter_cuda.gpu_code()


def attach(watch: Watch) -> None:
    watch.note(version=onnxruntime.__version__)
    if hasattr(onnxruntime, "set_seed"):
        onnxruntime.set_seed(watch.seed)
    create = onnxruntime.InferenceSession.__init__

    @wraps(create)
    def watched(session: Any, path_or_bytes: Any, sess_options: Any = None, *arguments: Any, **keywords: Any) -> None:
        source, path = watch.loading(path_or_bytes)
        options = onnxruntime.SessionOptions() if sess_options is None else sess_options
        # Left alone, it would pin a thread to each core of the machine, whichever cores we gave it.
        options.intra_op_num_threads = options.intra_op_num_threads or watch.threads
        create(session, source, options, *arguments, **keywords)
        if _CUDA in session.get_providers():
            watch.note(tf32=session.get_provider_options()[_CUDA].get("use_tf32", "1") == "1")
        if watch.settings.get("places"):
            watch.at_end.append(lambda: watch.note(name=path, on_gpu=_CUDA in session.get_providers()))
        if watch.records:
            run = session.run

            def recorded(output_names: Any, input_feed: Any, *more: Any, **named: Any) -> Any:
                watch.fed(
                    path, {name: getattr(one, "numpy", lambda own=one: own)() for name, one in input_feed.items()}
                )
                return run(output_names, input_feed, *more, **named)

            session.run = recorded

    onnxruntime.InferenceSession.__init__ = watched
