"""An install record says which lock an environment was built from. Its name holds the lock's hash."""

from pathlib import Path

from msgspec import Struct

from inferdiff import locations
from inferdiff.envs import platforms
from inferdiff.envs.lock import Lock, Request, find_lock, read_recipe, recipe_path
from inferdiff.files import FORMAT, digest, read_if_whole


class InstallRecord(Struct, kw_only=True):
    format: int = FORMAT
    request: Request
    installer: str
    pin: str | None
    lock: Lock | None = None
    unavailable: str | None = None
    stand_in: str | None = None  # the next release that is available
    executable_stack_cleared: list[str] = []


def path(record: InstallRecord) -> str:
    name = f"{record.request.stem}.{digest(record.request, record.installer, record.pin, True)}.json"
    return f"{locations.RESULTS}/{'builds' if record.request.kind == 'source' else 'envs'}/{name}"


def planned(request: Request, installer: str) -> InstallRecord:
    """The record that installing today's lock gives. With no lock yet, it has neither `lock` nor `unavailable`."""
    if request.kind == "python":
        return InstallRecord(request=request, installer=installer, pin=None)
    if lock := find_lock(request):
        return InstallRecord(request=request, installer=installer, pin=lock.hash, lock=lock)
    pin = f"unsolved {digest(read_recipe(recipe_path(request)))}" if recipe_path(request).exists() else None
    if suffix := platforms.current().suffix:  # What one platform lacks, another may have.
        pin = f"{pin or 'unsolved'}{suffix}"
    unsolved = InstallRecord(request=request, installer=installer, pin=pin)
    # That it cannot be solved is remembered, so that a prepared run needs no network.
    stored = read_if_whole(Path(path(unsolved)), InstallRecord)
    return stored if stored and stored.unavailable else unsolved


def is_unsolved(record: InstallRecord) -> bool:
    return record.request.kind != "python" and record.lock is None and record.unavailable is None
