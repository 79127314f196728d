"""What we add to the user's program as it imports its framework: seeds, threads, and notes on what it loads.

A script's own Python runs this too, so it imports little, and no NumPy.
"""

from __future__ import annotations

import importlib
import importlib.util
import itertools
import json
import os
import random
import sys
from typing import Any, Callable

VARIABLE = "INFERDIFF_WATCH"  # holds the settings of a `Watch`, for the Pythons that a program starts
_MOST_FEEDS = 8


class _AfterImport:
    """A finder that runs an action as soon as a module has been imported."""

    def __init__(self, actions: dict[str, Callable[[], None]]) -> None:
        self.actions, self.searching = actions, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.actions or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_act(module: Any) -> None:
                action = self.actions.pop(module.__name__, lambda: None)
                execute(module)
                action()

            spec.loader.exec_module = execute_and_act
        return spec


class Watch:
    """The framework's `adapter_program.py` tells it what happens. Its notes go to a file, as scripts run apart."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.threads: int = settings["threads"]
        self.seed: int = settings["seed"]
        self.noted: set[str] = set()
        self.feeds: dict[str, int] = {}
        self.generators = itertools.count()  # that were made with no seed
        self.at_end: list[Callable[[], None]] = []

    @property
    def records(self) -> bool:
        """Whether the models' inputs are wanted. Nothing else may slow a call."""
        return bool(self.settings.get("record_to"))

    def install(self) -> None:
        random.seed(self.seed)
        actions: dict[str, Callable[[], None]] = {
            "numpy.random": self._seed_numpy,
            "torch": lambda: sys.modules["torch"].manual_seed(self.seed),
            self.settings["module"]: lambda: self.framework().attach(self),
        }
        for name in [name for name in actions if name in sys.modules]:
            actions.pop(name)()
        for name in self.settings["blocked"]:
            sys.modules[name] = None  # type: ignore[assignment]
        sys.meta_path.insert(0, _AfterImport(actions))
        if self.settings.get("notes_misses"):
            importlib.import_module("inferdiff.worker.misses").watch(lambda path: self.note(missed=path))

    def framework(self) -> Any:
        return importlib.import_module(f"inferdiff.frameworks.{self.settings['framework']}.adapter_program")

    def reseed(self) -> None:
        random.seed(self.seed)
        self.generators = itertools.count()
        for name, function in (("numpy.random", "seed"), ("torch", "manual_seed")):
            if hasattr(sys.modules.get(name), function):
                getattr(sys.modules[name], function)(self.seed)

    def _seed_numpy(self) -> None:
        module: Any = sys.modules["numpy.random"]
        module.seed(self.seed)
        if hasattr(module, "default_rng"):
            make = module.default_rng
            module.default_rng = lambda seed=None: make([self.seed, next(self.generators)] if seed is None else seed)

    def note(self, **facts: Any) -> None:
        line = json.dumps(facts)
        if line not in self.noted:
            self.noted.add(line)
            with open(self.settings["notes"], "a") as file:
                file.write(line + "\n")

    def loading(self, source: Any) -> tuple[Any, str | None]:
        """Takes a model's path or content. Returns what to load in its place, and its path if it has one."""
        path = None
        if isinstance(source, (str, os.PathLike)):
            path = os.path.abspath(source)
            if self.settings.get("notes_misses") and not os.path.exists(path):
                self.note(missed=path)
        elif self.records and isinstance(source, bytes):
            import zlib

            suffix = ".ort" if source[4:8] == b"ORTM" else ".onnx"
            path = os.path.join(self.settings["record_to"], f"bytes-{zlib.crc32(source):08x}{suffix}")
            with open(path, "wb") as file:
                file.write(source)
        if path:
            self.note(model=path)
        return self.settings["replaced"].get(path, source), path

    def fed(self, path: str | None, feed: dict[str, Any]) -> None:
        """Keeps the first few inputs of each model."""
        import zipfile

        import numpy as np

        if path is None or self.feeds.setdefault(path, 0) >= _MOST_FEEDS:
            return
        self.feeds[path] += 1
        name = os.path.join(self.settings["record_to"], f"{os.getpid()}-{sum(self.feeds.values())}.npz")
        with zipfile.ZipFile(name, "w") as archive:  # np.savez refuses an input that is named `file`
            for key, value in feed.items():
                array = np.asarray(value)
                with archive.open(f"{key or 'input'}.npy", "w", force_zip64=True) as file:
                    np.save(file, array.astype(str) if array.dtype == object else array)
        self.note(fed=path, file=name)

    def end(self) -> None:
        while self.at_end:
            self.at_end.pop()()
