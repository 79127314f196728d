"""Watches OpenCV DNN inside the user's own program."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

import cv2

from inferdiff.worker.hooks import Watch


def gpu_code() -> list[list[str]]:
    from inferdiff.frameworks.opencv import adapter_cuda

    return adapter_cuda.gpu_code()


class _Recorded:
    """A network takes no new methods, so this stands in for it while its inputs are recorded."""

    def __init__(self, net: Any, fed: Callable[[dict[str, Any]], None]) -> None:
        self._net, self._fed = net, fed
        self._inputs: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._net, name)

    def setInput(self, blob: Any, name: str = "", *arguments: Any, **keywords: Any) -> None:
        self._inputs[name] = blob
        self._net.setInput(blob, name, *arguments, **keywords)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        self._fed(self._inputs)
        return self._net.forward(*arguments, **keywords)


def _note_place(watch: Watch, path: str | None, net: Any) -> None:
    """A network that was never run cannot be dumped, and proves nothing."""
    try:
        watch.note(name=path, on_gpu="CUDA/CUDA" in net.dump())
    except cv2.error:
        watch.note(name=path, on_gpu=False)


def _watched(watch: Watch, read: Callable[..., Any], *files: Any, **keywords: Any) -> Any:
    loading = [watch.loading(file) if isinstance(file, str) and "." in file else (file, None) for file in files]
    net = read(*(source for source, _ in loading), **keywords)
    paths = [path for _, path in loading if path]
    path = min(paths, key=lambda name: name.endswith((".weights", ".caffemodel", ".pbtxt")), default=None)
    if watch.settings.get("places"):
        watch.at_end.append(partial(_note_place, watch, path, net))
    return _Recorded(net, partial(watch.fed, path)) if watch.records else net


def attach(watch: Watch) -> None:
    watch.note(version=cv2.__version__)
    cv2.setRNGSeed(watch.seed)
    cv2.setNumThreads(watch.threads)
    for name in [name for name in dir(cv2.dnn) if name.startswith("readNet")]:
        setattr(cv2.dnn, name, partial(_watched, watch, getattr(cv2.dnn, name)))
