"""A receipt says which lock an environment was built from. Measurements are named after it."""

import glob
from pathlib import Path

from msgspec import Struct

from inferdiff import locations
from inferdiff.envs.lock import Lock, Request, find_lock, read_recipe, recipe_path
from inferdiff.files import FORMAT, digest, read_record

_INSTALLED = locations.RESULTS / "envs"
_COMPILED = locations.RESULTS / "builds"


class InstallRecord(Struct, kw_only=True):
    format: int = FORMAT
    request: Request
    installer: str
    pin: str | None
    lock: Lock | None = None
    unavailable: str | None = None
    executable_stack_cleared: list[str] = []


def pin(request: Request) -> str | None:
    """What holds the environment still today: its lock, or until it has one, its environment file."""
    if request.kind == "python":
        return None
    if lock := find_lock(request):
        return lock.hash
    return f"unsolved {digest(read_recipe(recipe_path(request)))}" if recipe_path(request).exists() else None


def path(request: Request, installer: str) -> str:
    """A first run names the receipt before there is a lock. Later runs find it again by the lock inside."""
    wanted = pin(request)
    earlier = sorted(_INSTALLED.glob(f"{glob.escape(request.stem)}.{'[0-9a-f]' * 12}.json"))
    for file in sorted(earlier, key=lambda file: -file.stat().st_mtime):
        receipt = read_record(file, InstallRecord)
        if (receipt.request, receipt.installer, receipt.pin) == (request, installer, wanted):
            name = file.name
            break
    else:
        solved = request.kind == "python" or (wanted and not wanted.startswith("unsolved"))
        name = f"{request.stem}.{digest(request, installer, wanted, solved or [file.name for file in earlier])}.json"
    return str((_COMPILED if request.kind == "source" else _INSTALLED) / name)


def of_toolchain(receipt: str) -> str:
    """A build from source has two: its toolchain and sources are fetched first, where there is a network."""
    return str(_INSTALLED / Path(receipt).name)
