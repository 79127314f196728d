"""Sets up the hooks in each Python that the user's program starts. It finds this folder through PYTHONPATH."""

import atexit
import importlib
import json
import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    package = sys.modules["inferdiff"] = type(sys)("inferdiff")
    package.__path__ = [os.path.dirname(os.path.dirname(here))]
    sys.path[:] = [path for path in sys.path if path != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")  # the one that this file hides, if there is one
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
    hooks = importlib.import_module("inferdiff.worker.hooks")
    if hooks.VARIABLE in os.environ:
        watch = hooks.Watch(json.loads(os.environ[hooks.VARIABLE]))
        watch.install()
        atexit.register(watch.end)
    if "INFERDIFF_PEAKS" in os.environ:
        importlib.import_module("inferdiff.worker.peaks").report(os.environ["INFERDIFF_PEAKS"])


_start()
