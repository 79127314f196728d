"""The optimiser passes of this release. It has no call that lists them, and ignores unknown names in silence.

Recent releases log each graph transformer that they run. Rewrite rules are never logged, so their names are
taken from the strings in the library, and tested by turning them off.
"""

from __future__ import annotations

import os
import re
import sys
import time
from functools import lru_cache
from typing import Callable, Iterator

import onnxruntime

from inferdiff.worker.adapter import UnavailableError, captured_log

INFO = 1
_LOGGED = re.compile(r"GraphTransformer (\w+) modified: ([01])")
_NAME = re.compile(r"(Eliminate|Fuse)[A-Z]\w+|[A-Z]\w*(Fusion|Elimination|Rewrite|Transformer|Optimizer|Folding)")
_WORD = re.compile(rb"\0([A-Z]\w{7,60})(?=\0)")
_CHUNK_BYTES = 1 << 16
_SEARCH_S = 30


def can_disable() -> bool:
    return tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 8)


def _library() -> Iterator[bytes]:
    """In small, overlapping pieces, so that it does not count in the process's memory."""
    with open(sys.modules["onnxruntime.capi.onnxruntime_pybind11_state"].__file__ or "", "rb") as file:
        tail = b""
        for chunk in iter(lambda: file.read(_CHUNK_BYTES), b""):
            yield tail + chunk
            tail = chunk[-256:]


@lru_cache(maxsize=None)
def library_holds(text: str) -> bool:
    """A release cannot act on a name that is nowhere in its code."""
    wanted = text.encode() + b"\0"
    return any(wanted in chunk for chunk in _library())


@lru_cache(maxsize=None)
def exists(name: str) -> bool:
    if library_holds(name):
        return True
    # Some names are put together at run time. A load of any model logs them.
    example = os.path.join(os.path.dirname(onnxruntime.__file__), "datasets", "sigmoid.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, INFO
    log: list[str] = []
    with captured_log(log, echo=False):
        onnxruntime.InferenceSession(example, options, providers=["CPUExecutionProvider"])
    logged = dict(_LOGGED.findall("\n".join(log)))
    return name in logged or bool(re.fullmatch(r"Level[12]_RuleBasedTransformer", name))


def _names_in_library() -> list[str]:
    words = (word.decode() for chunk in _library() for word in _WORD.findall(chunk))
    return sorted({word for word in words if _NAME.fullmatch(word)})


def applied(optimise: Callable[[list[str], str], None], path: str) -> list[str]:
    """`optimise` loads the model without some passes, and saves the optimised graph to a path."""
    if not can_disable():
        return []
    log: list[str] = []

    def outcome(disabled: list[str]) -> int | str:
        """The size of the optimised graph, or the error."""
        try:
            with captured_log(log, echo=False):
                optimise(disabled, path)
        except UnavailableError:
            raise
        except Exception as error:
            return str(error)
        return os.path.getsize(path)

    usual = outcome([])
    logged = _LOGGED.findall("\n".join(log))
    changed = [name for name, modified in logged if modified == "1" and "RuleBased" not in name]
    deadline = time.monotonic() + _SEARCH_S

    def effective(names: list[str]) -> list[str]:
        """Halves a group that matters. When time is up, the whole group is returned."""
        if not names or outcome(names) == usual:
            return []
        if len(names) == 1 or time.monotonic() > deadline:
            return names
        half = len(names) // 2
        return effective(names[:half]) + effective(names[half:])

    # A transformer that fails the load is logged as having changed nothing.
    settled = set(changed) if isinstance(usual, str) else {name for name, _ in logged}
    candidates = {*_names_in_library(), *(name for name, _ in logged if "RuleBased" not in name)}
    return list(dict.fromkeys(effective(sorted(candidates - settled)) + changed))
