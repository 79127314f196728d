"""Makes a request's environment exist, and says how to run its Python."""

from collections.abc import Sequence
from pathlib import Path

from inferdiff import locations, secrets
from inferdiff.cache import is_complete, locked
from inferdiff.envs import install, installed, platforms, source
from inferdiff.envs.installed import InstallRecord
from inferdiff.envs.lock import Lock, Request, lock_path
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import write_record
from inferdiff.frameworks.registry import FRAMEWORKS


def lock(request: Request, installer: str, where: str, peers: Sequence[Request] = ()) -> InstallRecord:
    """Solves a request that has no lock yet. It is held as near as it can be to the first of its `peers`."""
    if peers and peers[0] != request:
        lock(peers[0], installer, where, peers)
    with locked(locations.STATE / "solving" / lock_path(request).name):  # two entries can share one lock
        record = installed.planned(request, installer)
        if not installed.is_unsolved(record):
            return record
        from inferdiff.envs import solve

        try:
            solve.write_lock(request, where, peers)
        except UnavailableError as error:
            record.unavailable, record.stand_in = secrets.scrub(str(error)), error.stand_in
            write_record(Path(installed.path(record)), record)
            return record
        return installed.planned(request, installer)


def _install(record: InstallRecord, lock: Lock) -> Path:
    return install.install(lock, record.installer, FRAMEWORKS[record.request.framework].module, record.request)


def install_record(record: InstallRecord) -> InstallRecord:
    """Installs the lock in the cache, and writes the record."""
    if record.lock:
        prefix = _install(record, record.lock)
        record.executable_stack_cleared = install.cleared_libraries(prefix)
        if record.request.kind == "source":
            source.fetch(record.request, record.lock)
    write_record(Path(installed.path(record)), record)
    return record


def fetch(request: Request, installer: str, where: str) -> InstallRecord:
    """All that needs the network."""
    return install_record(lock(request, installer, where))


def folders(record: InstallRecord) -> list[Path]:
    """What the cache holds of it: the prefix, and after it a build from source."""
    if record.lock is None:
        return []
    built = [source.install_folder(record.request, record.lock)] if record.request.kind == "source" else []
    return [install.prefix_of(record.lock, record.installer), *built]


def failed_build(record: InstallRecord) -> str | None:
    return source.failure(record.request, record.lock) if record.lock and record.request.kind == "source" else None


def _not_visible(folder: Path) -> UserError:
    return UserError(
        f"this node cannot see {folder}. Point INFERDIFF_CACHE at a file system that the nodes share, and run "
        "`inferdiff prepare` on the login node."
    )


def compile_source(record: InstallRecord, jobs: int, on_node: bool) -> None:
    if record.lock:
        prefix = install.prefix_of(record.lock, record.installer)
        if on_node and not is_complete(prefix):
            raise _not_visible(prefix)
        _install(record, record.lock)
        source.build(record.request, record.lock, prefix, jobs)


def python(record: InstallRecord, jobs: int, on_node: bool) -> tuple[str, dict[str, list[str]]]:
    """The interpreter, and its search paths. What a cleaned cache lost is built again from the record's lock."""
    request, lock = record.request, record.lock
    if reason := record.unavailable or failed_build(record):
        raise UnavailableError(reason)
    if lock is None:
        return request.path or "", {}
    prefix = install.prefix_of(lock, record.installer)
    built = source.install_folder(request, lock) if request.kind == "source" else None
    for folder in (prefix, built):
        if on_node and folder and not is_complete(folder):
            raise _not_visible(folder)
    _install(record, lock)
    paths = platforms.current().library_paths(prefix)
    if built:
        source.build(request, lock, prefix, jobs)
        paths["PYTHONPATH"] = [f"{built}/python"]
        paths["LD_LIBRARY_PATH"] += [
            f"{built}/lib",
            *([f"{request.toolkit}/lib64"] if request.toolkit else []),
        ]
    return str(platforms.current().python(prefix)), paths
