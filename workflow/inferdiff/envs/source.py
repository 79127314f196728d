"""Builds a framework from source. An interrupted build goes on where it stopped."""

import os
import re
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

from inferdiff import locations, secrets
from inferdiff.cache import build_once, locked
from inferdiff.envs import git
from inferdiff.envs.lock import Archive, Lock, Request, Source
from inferdiff.errors import UnavailableError, UserError, progress
from inferdiff.files import digest, write_text
from inferdiff.frameworks.packaging import Build, SourceBuild
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.system import OS, processes

_ACTIVATED = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do [ -e "$f" ] && . "$f"; done; exec "$@"'
_ERROR = re.compile(r"\berror\b *[:#]|^CMake Error|\bfatal +:")
_MACHINES_FAULT = re.compile(
    r"No space left on device|Disk quota exceeded|\bKilled\b|Kill signal|Cannot allocate memory|out of memory|"
    r"interrupted by user"
)
_FAILURE = "failure.txt"


def _unpack(archive: Archive, folder: Path) -> None:
    from inferdiff.envs import releases

    releases.download(archive, folder / archive.file)
    with tarfile.open(folder / archive.file) as file:
        file.extractall(folder, filter="data")
    (folder / archive.file).unlink()


def _tree(source: Source, locked_commit: str | None) -> Path:
    commit = source.revision if source.ref and source.revision else locked_commit
    if commit is None:
        return Path(source.location).resolve()
    return build_once(locations.cache() / "sources" / commit, lambda to: git.check_out(source.location, commit, to))


def _description(request: Request) -> SourceBuild:
    build = FRAMEWORKS[request.framework].source_build
    assert build is not None
    return build


def fetch(request: Request, lock: Lock) -> tuple[Path, Path | None]:
    """The main tree, and that of the contributed modules."""
    if archive := lock.archive:
        folder = build_once(locations.cache() / "sources" / archive.sha256[:16], lambda to: _unpack(archive, to))
        names = _description(request)
        return next(folder.glob(f"*/{names.tree}")), next(folder.glob(f"*/{names.contrib}"))
    assert request.source is not None
    contrib = _tree(request.contrib, lock.commits.get("contrib")) if request.contrib else None
    return _tree(request.source, lock.commit), contrib


def _options(request: Request, contrib: Path | None, prefix: Path, work: Path) -> list[str]:
    options = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_INSTALL_PREFIX": f"{work}/stage", "CMAKE_INSTALL_LIBDIR": "lib"}
    options |= _description(request).cmake_options(Build(contrib, prefix, work, request.arch, request.toolkit))
    return [f"-D{name}={value}" for name, value in options.items()]


def _step(command: list[str], prefix: Path, work: Path, name: str) -> None:
    variables = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    variables |= {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    log = work / "build.log"
    shown, lines = -30.0, []
    with (
        log.open("a", buffering=1) as sink,
        OS.start(
            ["bash", "-c", _ACTIVATED, "activated", *command],
            cwd=work,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process,
    ):
        for line in process.stdout or ():
            sink.write(line)
            lines.append(line)
            if (count := re.match(r"\[(\d+)/(\d+)\]", line)) and time.monotonic() - shown > 30:
                shown = time.monotonic()
                progress(f"building {name}: {count[1]} of {count[2]} files")
    if process.returncode == 0:
        return
    printed = "".join(lines)
    if process.returncode < 0 or _MACHINES_FAULT.search(printed):
        cause = processes.last_lines(printed)
        raise UserError(f"the build of {name} was stopped. Its log is {log}; the same command resumes it.\n{cause}")
    first = next((index for index, line in enumerate(lines) if _ERROR.search(line)), max(len(lines) - 5, 0))
    cause = "".join(lines[first : first + 5]).rstrip()
    raise UnavailableError(secrets.scrub(f"the build of {name} failed. Its log is {log}.\n{cause}"))


def _settings(request: Request) -> list[object]:
    return [request.cuda, request.arch, request.toolkit, *filter(None, [request.fingerprint])]


def install_folder(request: Request, lock: Lock) -> Path:
    revisions = [tree and tree.revision for tree in (request.source, request.contrib)]
    key = digest(lock.hash, revisions, *_settings(request), length=16)
    return locations.cache() / "envs" / f"{request.framework}-{key}"


def failure(request: Request, lock: Lock) -> str | None:
    """Why the last build failed. It is kept until the next one starts, so that not every probe starts one."""
    try:
        return (install_folder(request, lock) / _FAILURE).read_text("utf-8")
    except FileNotFoundError:
        return None


def build(request: Request, lock: Lock, prefix: Path, jobs: int) -> Path:
    """Raises UnavailableError where the source does not compile."""

    def compile_into(folder: Path) -> None:
        tree, contrib = fetch(request, lock)
        # Not keyed by a folder's fingerprint, so that an edit recompiles only what it touches.
        work = locations.cache() / "builds" / digest(str(prefix), str(tree), *_settings(request))
        with locked(work):
            work.mkdir(exist_ok=True)
            options = _options(request, contrib, prefix, work)
            try:
                _step(["cmake", "-G", "Ninja", *options, str(tree)], prefix, work, request.stem)
                _step(["ninja", "-j", str(jobs), "install"], prefix, work, request.stem)
            except UnavailableError as error:
                write_text(folder / _FAILURE, str(error))
                raise
            for part in (work / "stage").iterdir():
                shutil.move(part, folder / part.name)

    return build_once(install_folder(request, lock), compile_into)
