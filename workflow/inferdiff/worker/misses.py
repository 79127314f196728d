"""Sees which files a program looks for in vain, where its system calls cannot be followed.

One of those that is there afterwards is a cache, whether Python or native code has written it.
"""

from __future__ import annotations

import builtins
import contextlib
import io
import os
import pathlib
from typing import Any, Callable

_LOOKS = (
    (os, ("stat", "lstat", "access", "listdir", "scandir")),
    (os.path, ("exists", "lexists", "isfile", "isdir")),  # which Windows answers without `stat`
    (pathlib.Path, ("exists", "is_file", "is_dir")),
    (builtins, ("open",)),
    (io, ("open",)),
)


def watch(tell: Callable[[str], None]) -> None:
    lstat = os.lstat

    class Noting:
        """Not a function, which would turn into a method where a class keeps it."""

        def __init__(self, look: Callable[..., Any]) -> None:
            self.look = look

        def __call__(self, *arguments: Any, **keywords: Any) -> Any:
            try:
                return self.look(*arguments, **keywords)
            finally:  # A file that it has just made is no miss.
                with contextlib.suppress(IndexError, TypeError, ValueError, OSError):
                    path = os.path.abspath(os.fsdecode(arguments[0]))
                    try:
                        lstat(path)
                    except FileNotFoundError:
                        tell(path)

    for owner, names in _LOOKS:
        for name in names:
            noting = Noting(getattr(owner, name))
            setattr(owner, name, _as_method(noting) if isinstance(owner, type) else noting)


def _as_method(call: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **keywords: call(*arguments, **keywords)
