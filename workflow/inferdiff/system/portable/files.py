"""What Linux knows of files, and other systems do not."""

from contextlib import AbstractContextManager
from pathlib import Path

from inferdiff.errors import UserError


def file_in_memory(text: str) -> AbstractContextManager[str]:
    raise UserError(
        "a conda channel with a login, and `installer: conda`, work only on Linux, as the login would have to be "
        "written to a disk. Remove `installer`, and give the channel a token, or keep its login in RATTLER_AUTH_FILE."
    )


def uncache(path: Path) -> None:
    pass


def linked_libraries(files: list[str], variables: dict[str, str]) -> list[str]:
    return []


def system_folders() -> tuple[str, ...]:
    return ()
