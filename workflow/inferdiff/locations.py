"""Where the shipped files and the shared cache are. Relative paths start at the working directory."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parent.parent
SNAKEFILE = SHIPPED / "workflow" / "Snakefile"
DEFAULT_CONFIG = SHIPPED / "config" / "config.yaml"

ENVS = Path("envs")
RESULTS = Path("results")
TENSORS = RESULTS / "tensors"
RUNS = RESULTS / "runs"
HISTORY = RESULTS / "history"
BLAMES = RESULTS / "blames"
BISECTIONS = RESULTS / "bisections"
REPORTS = Path("reports")
STATE = Path(".inferdiff")  # derived from the above, so safe to delete
TREES = STATE / "trees"  # the two sides of a pull request


def cache() -> Path:
    if chosen := os.environ.get("INFERDIFF_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "inferdiff"


def scratch() -> str:
    """Unlike Python's own choice, it stays the same when it is full."""
    return os.environ.get("TEMP", "") if os.name == "nt" else os.environ.get("TMPDIR", "/tmp")
