"""Which environment a version needs for a target, if it can have one."""

import os
import shutil
from pathlib import Path

from inferdiff.config.schema import Config, VersionEntry
from inferdiff.envs import fingerprint, git
from inferdiff.envs.lock import Request, Source
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import digest, slug
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.host import cards
from inferdiff.host.variables import PATH_VARIABLES, probe_variables
from inferdiff.records.names import on_cuda

NO_CARD = "there is no CUDA card on this machine."


def variables(entry: VersionEntry) -> tuple[dict[str, str], str | None]:
    """The entry's variables, and a fingerprint of the code that they bring in."""
    paths = [
        path
        for name, value in entry.env.items()
        if name in PATH_VARIABLES
        for path in probe_variables({name: value})[name].split(":")
    ]
    return entry.env, fingerprint.of_paths(paths) if paths else None


def _own_python(framework: str, entry: VersionEntry, where: str) -> Request:
    path = os.path.expanduser(entry.python or "")
    python = os.path.abspath(path if "/" in path else shutil.which(path) or path)  # a venv's link must stay one
    known = fingerprint.of_python(python, FRAMEWORKS[framework].module, probe_variables(entry.env), where)
    return Request(framework, "python", f"{framework}-own", path=python, fingerprint=known)


def _tree(location: str, ref: str | None, where: str) -> Source:
    if git.is_url(location):
        return Source(location, ref)
    location = os.path.expanduser(location)
    if not Path(location).is_dir():
        raise UserError(f"{where}: {location}: no such folder. Check `source` and `contrib`.")
    return Source(location, ref, git.local_commit(location, ref, where) if ref else fingerprint.of_paths([location]))


def _from_source(entry: VersionEntry, config: Config, cuda: bool, where: str) -> Request:
    source = entry.source and _tree(entry.source, entry.ref, where)
    contrib = arch = toolkit = None
    if cuda:
        arch = config.cuda.arch or next((card.capability for card in cards.usable()), None)
        toolkit = config.cuda.toolkit and os.path.abspath(os.path.expanduser(config.cuda.toolkit))
        if arch is None:
            raise UserError(f'{where}: there is no card here to build for. Add `cuda: {{arch: "8.6"}}` with yours.')
        if toolkit and not Path(toolkit, "bin/nvcc").exists():
            raise UserError(f"{where}: cuda.toolkit: {toolkit} has no bin/nvcc. Give the toolkit's top folder.")
        if entry.source:
            sibling = entry.source.rstrip("/").removesuffix(".git").rpartition("/")[0] or "."
            contrib = _tree(entry.contrib or f"{sibling}/opencv_contrib", entry.ref, where)
        elif not toolkit and _before(entry.version or "", (4, 7)):
            raise UnavailableError(f"OpenCV {entry.version} predates CUDA 12. Name your own toolkit: `cuda.toolkit`.")
    remote = [tree for tree in (source, contrib) if tree and tree.revision is None]  # their commits go in the lock
    parts = [
        "opencv",
        entry.version,
        remote and digest(remote, length=6),
        "source",
        cuda and "cuda",
        toolkit and "own",
    ]
    stem = "-".join(part for part in parts if isinstance(part, str))
    return Request(
        "opencv", "source", stem, entry.version, cuda=cuda, source=source or None, contrib=contrib, arch=arch,
        toolkit=toolkit,
    )  # fmt: skip


def _before(number: str, release: tuple[int, int]) -> bool:
    return number != "latest" and (*map(int, number.split(".")), 99)[:2] < release


def _check_card(number: str) -> None:
    """Before gigabytes are downloaded for it."""
    cuda = 10 + sum(not _before(number, first) for first in ((1, 7), (1, 19), (1, 27)))
    if cards.usable() and number != "latest" and (obstacle := cards.obstacle(cards.usable()[0], cuda)):
        raise UnavailableError(obstacle)


def request(framework: str, entry: VersionEntry, target: str, config: Config, gpus: bool, where: str) -> Request:
    """`gpus` tells whether CUDA environments are to be built at all."""
    if on_cuda(target) and not gpus:
        raise UnavailableError(NO_CARD)
    if entry.python:
        return _own_python(framework, entry, where)
    if entry.file:
        path = os.path.expanduser(entry.file)
        if not Path(path).is_file():
            raise UserError(f"{where}: {path}: no such file. Relative paths start at the working directory.")
        return Request(framework, "file", f"{framework}-file-{slug(path)}", path=path)
    cuda = entry.cuda and gpus
    if framework == "opencv" and on_cuda(target) and not cuda:
        line = f"{{version: {entry.version}, cuda: true}}" if entry.version else "cuda: true"
        raise UnavailableError(f"OpenCV has CUDA only when built for it, which takes long. Ask for it with `{line}`.")
    if entry.source or cuda:
        try:
            return _from_source(entry, config, cuda, where)
        except UnavailableError:
            if on_cuda(target):
                raise
    assert entry.version is not None
    if on_cuda(target) and config.cuda.prepare == "auto":
        _check_card(entry.version)
    stem = f"{framework}-{entry.version}{'-cuda' if on_cuda(target) else ''}"
    return Request(framework, "release", stem, entry.version, cuda=on_cuda(target))
