"""The user's own function, in the place of a framework's adapter. Importing its file is the load."""

from __future__ import annotations

import copy
import importlib
import importlib.util
import json
import os
import re
import sys
import traceback
from collections import abc
from functools import partial
from operator import attrgetter
from typing import Any, Callable

import numpy as np

from inferdiff.worker import driver, hooks, nests
from inferdiff.worker.adapter import Adapter, ProgramError, Tensors, UnavailableError
from inferdiff.worker.workload import RECORDS, Workload

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(_HERE)
_LAZY = (abc.Iterator, abc.Awaitable, abc.AsyncIterator)
_GENERATORS, _DRAWING = ("Generator", "RandomState", "Random"), ("numpy", "random")
_MOST_FRAMES = 12


class Samples(Workload):
    """A function may change the sample that it gets, so each call has a copy of its own."""

    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, RECORDS), encoding="utf-8") as file:
            listed = json.load(file)
        self.all: list[tuple[str, Any]] = listed["samples"]
        self.chosen: list[int] = listed["stored"]
        self.home = os.getcwd()
        super().__init__(self.stored(0))
        self.length = self.period = max(len(self.chosen), 1)
        self.renews = any(kind in ("record", "arrays") for kind, _ in self.all)

    def numbered(self, number: int) -> Tensors:
        if not self.all:
            return {}
        kind, value = self.all[number]
        if kind in ("path", "arrays"):
            value = os.path.join(self.home, value)
        if kind == "arrays":
            value = np.load(value)
            return {"sample": value if isinstance(value, np.ndarray) else dict(value)}
        return {"sample": copy.deepcopy(value)}

    def stored(self, index: int) -> Tensors:
        return self.numbered(self.chosen[index] if self.chosen else 0)


def locate(path: str, home: str) -> tuple[str, str | None]:
    """The folder to import from, and the file's module if it lies in a package."""
    folder, parts = os.path.dirname(path), [os.path.basename(path)[:-3]]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, name = os.path.split(folder)
        parts.insert(0, name)
    with open(path, "rb") as file:
        has_relative_import = re.search(rb"^\s*from\s+\.", file.read(), re.MULTILINE)
    if has_relative_import and len(parts) == 1:  # a package with no __init__.py
        folder = home if folder.startswith(home + os.sep) else os.path.dirname(folder)
        parts = os.path.relpath(path, folder)[:-3].split(os.sep)
    return folder, ".".join(parts).replace(".__init__", "") if len(parts) > 1 else None


def headline(exception: str, frames: str) -> str:
    """An exception, behind the last line of the user's own code that its traceback passes."""
    places = re.findall(r'File "([^"<]+)", line (\d+)', frames)
    own = [f"{file}:{line}: " for file, line in places if not file.startswith((sys.prefix, sys.base_prefix, _PACKAGE))]
    missing = re.match(r"ModuleNotFoundError: No module named '(\w+)'", exception)
    advice = f". Name the package that has {missing[1]} with `--with`, or under `requirements`." if missing else ""
    return "".join(own[-1:]) + exception + advice


class Program(Adapter):
    """What a function and a script share. The framework is not imported before they do it themselves."""

    version = ""

    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.path, self.scratch = os.path.abspath(self.path), setup["scratch"]
        self.home: str = setup["home"]
        # Results are stored, so they must not hold the config's secrets. Nor is a folder of another name a change.
        self.masks = {**dict.fromkeys(setup["secrets"], "***"), self.home + os.sep: "", os.getcwd() + os.sep: ""}
        self.masks.pop(os.sep * 2, None)
        notes = os.path.join(setup["scratch"], f"notes-{os.getpid()}")
        settings = {"framework": setup["framework"], "threads": self.threads, "seed": setup["seed"], "notes": notes}
        self.watch = hooks.Watch({**settings, **setup["watch"]})
        self.set_watch()
        startup = os.path.join(_HERE, "startup")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")]))
        os.environ.update(PYTHONDONTWRITEBYTECODE="1", PYTHONNOUSERSITE="1")

    def set_watch(self, **settings: Any) -> None:
        self.watch.settings.update(settings)
        os.environ[hooks.VARIABLE] = json.dumps(self.watch.settings)

    def masked(self, text: str) -> str:
        for part, mask in self.masks.items():
            text = text.replace(part, mask)
        return text if self.home == os.sep else text.replace(self.home, ".")

    def notes(self, key: str) -> list[dict[str, Any]]:
        with open(self.watch.settings["notes"], "a+") as file:
            file.seek(0)
            return [note for note in map(json.loads, dict.fromkeys(file)) if key in note]

    def device(self) -> dict[str, Any]:
        found = {key: [note[key] for note in self.notes(key)] for key in ("version", "precision", "tf32", "model")}
        return {
            "version": next(iter(found["version"]), None),
            "device": "CUDA" if self.on_cuda else "CPU",
            "precision": min(found["precision"], key=lambda name: name == "f32", default="f32"),
            "tf32": any(found["tf32"]) if self.on_cuda else None,
            "models": found["model"],
        }

    def gpu_code(self) -> list[list[str]]:
        try:
            return list(self.watch.framework().gpu_code())
        except ImportError:  # which is for the program to meet
            return []

    def placed_models(self, infer: Callable[[], Any]) -> tuple[bool, list[str]]:
        """Runs it once. Returns whether the framework has put a model on the GPU, and those that it has not."""
        self.set_watch(places=True)
        self.load({})
        infer()
        self.watch.end()
        placed = self.notes("on_gpu")
        if placed and not any(note["on_gpu"] for note in placed):
            raise UnavailableError("the program ran its models on the CPU. It has to ask for CUDA itself.")
        return bool(placed), [os.path.basename(note["name"] or "a model") for note in placed if not note["on_gpu"]]

    def profile(self, inputs: Tensors, more: Callable[[], bool]) -> list[list[tuple[str, str, float]]]:
        raise UnavailableError("a program has no layers.")

    def release(self) -> None:
        """An import cannot be undone."""

    def failure(self, error: BaseException) -> str:
        """The exception, and the traceback of the user's own code."""
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith((_PACKAGE + os.sep, "<frozen", os.path.dirname(importlib.__file__)))
        ]
        last = "".join(traceback.format_exception_only(type(error), error)).strip()[:1500]
        listed = "".join(traceback.format_list(frames[-_MOST_FRAMES:])).replace(self.home + os.sep, "")
        return f"{headline(last, listed)}\nTraceback (most recent call last):\n{listed}".rstrip()


class Function(Program):
    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.name: str = setup["function"]
        self.generators: list[tuple[Any, Any]] = []  # the file's own, each with its state after the import
        self.loop: Any = None
        self.gpu: driver.Driver | None = None

    def _import(self) -> Any:
        folder, name = locate(self.path, self.home)
        sys.path[:0] = list(dict.fromkeys([folder, self.home]))
        sys.argv = [self.path]
        if name:
            return importlib.import_module(name)
        name = os.path.basename(self.path)[:-3]
        spec: Any = importlib.util.spec_from_file_location(f"{name}_" if name in sys.modules else name, self.path)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def load(self, inputs: Tensors, profile: bool = False) -> None:
        os.chdir(self.home)
        self.watch.install()
        module = self._import()
        self.function = attrgetter(self.name)(module)
        own = (getattr(one, "bit_generator", one) for one in vars(module).values() if type(one).__name__ in _GENERATORS)
        self.generators = [(one, one.__getstate__()) for one in own if type(one).__module__.startswith(_DRAWING)]
        self.rewind()

    def rewind(self) -> None:
        """A function that draws its inputs then gives one result, in which chance can excuse no change."""
        self.watch.reseed()
        for generator, state in self.generators:
            generator.__setstate__(state)

    async def awaited(self, result: Any) -> Any:
        result = await result if isinstance(result, abc.Awaitable) else result
        if isinstance(result, abc.AsyncIterator):
            return [item async for item in result]
        return list(result) if isinstance(result, abc.Iterator) else result

    def run_async(self, awaitable: Any) -> Any:
        import asyncio

        self.loop = self.loop or asyncio.new_event_loop()
        return self.loop.run_until_complete(awaitable)

    def _call(self, *sample: Any) -> Any:
        """A generator's work, and a coroutine's, is part of the call."""
        result = self.function(*sample)
        if not isinstance(result, _LAZY):
            return result
        return list(result) if isinstance(result, abc.Iterator) else self.run_async(self.awaited(result))

    def _call_and_wait(self, *sample: Any) -> Any:
        """CuPy and PyTorch return while the GPU still works on the result."""
        result = self._call(*sample)
        self.gpu = self.gpu or driver.Driver()
        self.gpu.call("cuCtxSetCurrent", self.gpu.context)
        self.gpu.call("cuCtxSynchronize")
        return result

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        return partial(self._call_and_wait if self.on_cuda else self._call, *inputs.values())

    def device(self) -> dict[str, Any]:
        return {**super().device(), "is_nested": True}

    def name_outputs(self, result: Any) -> Tensors:
        return nests.arrays(result, self.masked)

    def cpu_layers(self, inputs: Tensors) -> list[str]:
        from inferdiff.worker import placement

        def fetch_result() -> None:
            """Our own wait for the GPU would make any function seem to need it."""
            nests.arrays(self._call(*copy.deepcopy(inputs).values()))

        has_model_on_gpu, on_cpu = self.placed_models(fetch_result)
        placement.require_gpu(fetch_result, proven_otherwise=has_model_on_gpu)
        return on_cpu

    def failure(self, error: BaseException) -> str:
        if isinstance(error, ProgramError):
            return str(error)
        is_the_call = isinstance(error, TypeError) and traceback.extract_tb(error.__traceback__)[-1].name == "_call"
        return (
            f"{error}. It gets one sample, or nothing where there are no `samples`."
            if is_the_call
            else super().failure(error)
        )
