"""What we need of Snakemake 9.27 and its public API does not offer. Each function fails loudly if that changes."""

import base64
import binascii
import contextlib
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from inferdiff.errors import UserError


def _attribute(owner: Any, path: str) -> Any:
    for name in path.split("."):
        if not hasattr(owner, name):
            raise UserError(f"this Snakemake has no `{path}`, which inferdiff needs. Install Snakemake 9.27.")
        owner = getattr(owner, name)
    return owner


def is_module(workflow: Any) -> bool:
    """To be asked while the Snakefile is read, as is `path_mapper`."""
    return not _attribute(workflow, "modifier.is_main_snakefile")()


def path_mapper(workflow: Any) -> Callable[[str | Path], Path]:
    """Where a rule's file really is: a module can have a prefix."""
    modify = _attribute(workflow, "modifier.path_modifier.modify")
    return lambda path: Path(modify(str(path), property="output"))


def is_dry_run(workflow: Any) -> bool:
    """As with --dry-run, --dag and --report. It is known only once input functions are called, as is `is_cluster`."""
    return bool(_attribute(workflow, "executor_plugin") is None or workflow.dryrun or workflow.touch)


def is_cluster(workflow: Any) -> bool:
    return not is_dry_run(workflow) and bool(_attribute(workflow, "non_local_exec"))


def force(workflow: Any, outputs: Iterable[Path]) -> None:
    """Has these jobs run, though their outputs are there. Snakemake's own triggers cannot see the store."""
    _attribute(workflow, "dag.forcefiles").update(path.as_posix() for path in outputs)


def set_group_sizes(workflow: Any, sizes: dict[str, int]) -> None:
    """A profile could set these only to fixed numbers. The user's own --group-components wins."""
    workflow.group_settings.group_components = sizes | dict(_attribute(workflow, "group_settings.group_components"))


def at_end(workflow: Any, action: Callable[[], None]) -> None:
    """`onsuccess` is not called where there was nothing to do, nor in a module."""
    tear_down = _attribute(workflow, "tear_down")

    def end() -> None:
        action()
        tear_down()
        # The scheduler leaves timers of a second behind, and Python would wait for them before it exits.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer) and "JobScheduler" in repr(thread.function):
                thread.cancel()

    workflow.tear_down = end


def _forget_in_database(persistence: Any, is_ours: Callable[[str], bool]) -> None:
    from snakemake.persistence import db
    from sqlalchemy.orm import Session

    with Session(persistence.engine) as session, session.begin():
        namespace = _attribute(persistence, "namespace")
        for lock in session.query(_attribute(db, "LockORM")).filter_by(namespace=namespace):
            if is_ours(lock.file_path):
                session.delete(lock)
        for mark in session.query(_attribute(db, "MetadataRecordORM")).filter_by(namespace=namespace, incomplete=True):
            if is_ours(mark.target):
                session.delete(mark)


def forget_killed_run(workflow: Any, is_ours: Callable[[str], bool]) -> None:
    """Removes the lock, and the marks of incomplete files, that a killed run left on our files and no others."""
    if hasattr(persistence := _attribute(workflow, "persistence"), "engine"):  # --persistence-backend db
        _forget_in_database(persistence, is_ours)
    state = Path(_attribute(workflow, "persistence.path"))
    for lock in state.glob("locks/*.output.lock"):
        if any(is_ours(Path(line).as_posix()) for line in lock.read_text("utf-8", "replace").splitlines()):
            lock.unlink()
            lock.with_name(lock.name.replace("output", "input")).unlink(missing_ok=True)
    for mark in [path for path in state.glob("incomplete/**/*") if path.is_file()]:
        encoded = "".join(part.removeprefix("@") for part in mark.relative_to(state / "incomplete").parts)
        with contextlib.suppress(binascii.Error, UnicodeDecodeError):
            if is_ours(Path(base64.urlsafe_b64decode(encoded).decode()).as_posix()):
                mark.unlink()
