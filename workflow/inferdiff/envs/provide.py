"""Makes a request's environment exist, and says how to run its Python."""

from pathlib import Path

from inferdiff import locations
from inferdiff.envs import install, installed, source
from inferdiff.envs.installed import InstallRecord
from inferdiff.envs.lock import Lock, Request, find_lock, lock_path
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import is_complete, locked
from inferdiff.frameworks.registry import FRAMEWORKS


def _lock(request: Request, where: str) -> Lock:
    with locked(locations.STATE / "solving" / lock_path(request).name):  # two entries can share one lock
        if lock := find_lock(request):
            return lock
        from inferdiff.envs import solve

        return solve.write_lock(request, where)


def fetch(request: Request, installer: str, where: str) -> InstallRecord:
    """All that needs the network."""
    if request.kind == "python":
        return InstallRecord(request=request, installer=installer, pin=None)
    try:
        lock = _lock(request, where)
    except UnavailableError as error:
        return InstallRecord(request=request, installer=installer, pin=installed.pin(request), unavailable=str(error))
    prefix = install.install(lock, installer, FRAMEWORKS[request.framework].module)
    if request.kind == "source":
        source.fetch(request, lock)
    cleared = install.cleared_libraries(prefix)
    return InstallRecord(
        request=request, installer=installer, pin=lock.hash, lock=lock, executable_stack_cleared=cleared
    )


def reinstall(receipt: InstallRecord) -> None:
    if receipt.lock:
        install.install(receipt.lock, receipt.installer, FRAMEWORKS[receipt.request.framework].module)


def _not_visible(folder: Path) -> UserError:
    return UserError(
        f"this node cannot see {folder}. Point INFERDIFF_CACHE at a file system that the nodes share, and run "
        "`inferdiff prepare` on the login node."
    )


def compile_source(receipt: InstallRecord, jobs: int, on_node: bool) -> None:
    if receipt.lock:
        prefix = install.prefix_of(receipt.lock, receipt.installer)
        if on_node and not is_complete(prefix):
            raise _not_visible(prefix)
        install.install(receipt.lock, receipt.installer, "cv2")
        source.build(receipt.request, receipt.lock, prefix, jobs)


def python(receipt: InstallRecord, jobs: int, on_node: bool) -> tuple[str, dict[str, list[str]]]:
    """The interpreter, and its search paths. What a cleaned cache lost is built again from the receipt's lock."""
    request, lock = receipt.request, receipt.lock
    if receipt.unavailable:
        raise UnavailableError(receipt.unavailable)
    if lock is None:
        return request.path or "", {}
    prefix = install.prefix_of(lock, receipt.installer)
    built = source.install_folder(request, lock) if request.kind == "source" else None
    for folder in (prefix, built):
        if on_node and folder and not is_complete(folder):
            raise _not_visible(folder)
    install.install(lock, receipt.installer, FRAMEWORKS[request.framework].module)
    paths = {"LD_LIBRARY_PATH": [f"{prefix}/lib"]}
    if built:
        source.build(request, lock, prefix, jobs)
        paths["PYTHONPATH"] = [f"{built}/python"]
        paths["LD_LIBRARY_PATH"] += [
            f"{built}/lib",
            *([f"{request.toolkit}/lib64"] if request.toolkit else []),
        ]
    return f"{prefix}/bin/python", paths
