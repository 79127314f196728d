"""The files that a program was seen to use. When one of them changes, all its results get new keys.

Only a run shows those files, so they cannot be hashed into the key beforehand. The key holds the name of a folder
instead. The probes list the files there, and a change in one of them starts a folder of another name.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from inferdiff import locations
from inferdiff.files import FORMAT, changed_ns, digest, file_digest, read_if_whole, write_record

COMMAND = "INFERDIFF_COMMAND"  # a variable that tells one call of `inferdiff` from the next
_FOLDER = locations.RESULTS / "programs"
_BEGUN = "begun"
_NOT_LISTED = ("results", "reports", "envs", "reproducers", "__pycache__")
_NOTES = (".md", ".rst")


class _File(Struct, array_like=True):
    content: str  # its hash; a folder's is that of its names
    stamp: list[int] = []  # while this holds, the content need not be hashed again


class Used(Struct, kw_only=True):
    format: int = FORMAT
    read: dict[str, _File] = {}
    sought: dict[str, bool] = {}  # whether each was there
    is_complete: bool = True  # false where the list could not be made, or a file changed while it was measured
    holds_for: str | None = None  # with no list, the command that measured it, which may run the workflow again


def _state(path: str, known: _File | None = None) -> _File:
    with suppress(OSError):
        if os.path.isdir(path):
            names = (name for name in os.listdir(path) if name not in _NOT_LISTED and name[0] != ".")
            return _File(digest(sorted(os.fsencode(name) for name in names if not name.lower().endswith(_NOTES))))
        if os.path.isfile(path):
            status = os.stat(path)
            stamp = [status.st_size, status.st_mtime_ns, changed_ns(status)]
            return known if known and known.stamp == stamp else _File(file_digest(Path(path)), stamp)
    return _File("")


def _holds(folder: Path) -> bool:
    for used in (read_if_whole(path, Used) for path in folder.glob("*.json")):
        if not (used and (used.is_complete or used.holds_for == os.environ.get(COMMAND, ""))):
            return False
        if any(_state(path, known).content != known.content for path, known in used.read.items()):
            return False
        if any(os.path.exists(path) != was_there for path, was_there in used.sought.items()):
            return False
    return (folder / _BEGUN).exists()


def current(key: str, dry_run: bool) -> str:
    """The folder for a program as it is now."""
    folders = sorted((_FOLDER / key).glob("*"))
    if len(folders) == 1 and _holds(folders[0]):
        if not dry_run:  # All that was measured so far holds for the files as they are now.
            (folders[0] / _BEGUN).touch()
        return str(folders[0])
    folder = _FOLDER / key / f"{time.time_ns():x}"
    if not dry_run:
        shutil.rmtree(folder.parent, ignore_errors=True)
        folder.mkdir(parents=True)
        (folder / _BEGUN).touch()
    return str(folder)


def note(path: Path, read: list[str] | None, sought: list[str]) -> None:
    """`path` lies in that folder. Without `read`, the next command measures the program again."""
    files = {name: _state(name) for name in read or []}
    begun_ns = changed_ns((path.parent / _BEGUN).stat())
    is_complete = read is not None and all(file.stamp[-1] <= begun_ns for file in files.values() if file.stamp)
    used = Used(read=files, sought={name: os.path.exists(name) for name in sought}, is_complete=is_complete)
    used.holds_for = os.environ.get(COMMAND) if read is None else None
    write_record(path, used)
