"""The settings that results and reports record, and the kinds of value that settings have."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1, le=2**31)]
Dimension = Annotated[int, Meta(ge=0, le=2**31)]
Share = Annotated[float, Meta(ge=0, le=100)]
Positive = Annotated[float, Meta(gt=0)]
NotNegative = Annotated[float, Meta(ge=0)]


def doc(text: str) -> Meta:
    return Meta(description=text)


class Limits(Struct):
    timeout_s: Annotated[Positive, doc("For one load or inference.")] = 600.0
    memory_mb: Annotated[Count | None, doc("For one probe process, in MiB. By default, what the machine has free.")] = (
        None
    )


BASE, BRANCH = "base", "branch"  # the names of a pull request's two versions


class PullRequest(Struct):
    base: str  # its name
    commit: str  # at which the branch left it
    homes: dict[str, str]  # by side, the folder that its programs run in
    lock: str = ""  # the branch's, from the top of the repository
    # By model and side, the keys that replace the config's. A model that is new on the branch has no base.
    entries: dict[str, dict[str, dict[str, Any]]] = {}
    unchanged: list[str] = []  # the models that use nothing which the branch changes
    reconfigured: list[str] = []  # the models whose entry in the config it changes
    removed: list[str] = []  # the models that only the base's config has
    changed_keys: list[str] = []  # of the config
    changes_files: bool = False  # other than the lock
    head: str = ""  # the branch's commit


class Sources(msgspec.Struct):
    """What `--configfile` and `--config` gave, and what a command adds to them."""

    files: list[str] = []
    overrides: dict[str, Any] = {}
    pr: PullRequest | None = None
    pins: dict[str, list[str]] = {}  # by version, while we look for a package to blame: `pip==1` or `conda=1`
    started: str | None = None  # of a run that is only reported again, with those packages
