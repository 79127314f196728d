"""Watches OpenVINO inside the user's own program."""

from __future__ import annotations

import contextlib
import importlib
from functools import wraps
from typing import Any

import openvino

from inferdiff.worker.hooks import Watch


def _record(watch: Watch, owner: Any, method: str, paths: dict[tuple[str, ...], str | None]) -> None:
    """Its objects are made anew on many occasions, so a model is known by the names of its inputs."""
    infer = getattr(owner, method)

    @wraps(infer)
    def recorded(request: Any, inputs: Any = None, *arguments: Any, **keywords: Any) -> Any:
        with contextlib.suppress(RuntimeError):  # an input with no name
            names = tuple(port.get_any_name() for port in request.model_inputs)
            given = (
                inputs
                if isinstance(inputs, dict)
                else dict(enumerate(inputs if isinstance(inputs, (list, tuple)) else [inputs]))
            )
            feed = {
                names[key] if isinstance(key, int) else getattr(key, "any_name", key): value.data
                if hasattr(value, "element_type")
                else value
                for key, value in given.items()
            }
            watch.fed(paths.get(names) if inputs is not None else None, feed)
        return infer(request, inputs, *arguments, **keywords)

    setattr(owner, method, recorded)


def attach(watch: Watch) -> None:
    api = openvino if hasattr(openvino, "Core") else importlib.import_module("openvino.runtime")
    watch.note(version=api.get_version())
    read_model, compile_model = api.Core.read_model, api.Core.compile_model
    paths: dict[tuple[str, ...], str | None] = {}

    def remember(model: Any, path: str | None) -> Any:
        with contextlib.suppress(RuntimeError):
            paths.update({tuple(port.get_any_name() for port in model.inputs): path} if path else {})
        return model

    def read(core: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
        source, path = watch.loading(model) if not isinstance(model, bytes) else (model, None)
        return remember(read_model(core, source, *arguments, **keywords), path)

    def compile_(core: Any, model: Any, *arguments: Any, **keywords: Any) -> Any:
        source, path = watch.loading(model) if not isinstance(model, bytes) else (model, None)
        compiled = compile_model(core, source, *arguments, **keywords)
        with contextlib.suppress(RuntimeError, TypeError):  # Not every device or release tells.
            watch.note(precision=compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name())
        return remember(compiled, path)

    api.Core.read_model, api.Core.compile_model = read, compile_
    for method in ("infer", "start_async") if watch.records else ():
        _record(watch, api.InferRequest, method, paths)
