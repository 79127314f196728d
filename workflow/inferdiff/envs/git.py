"""Finds and checks out commits."""

import os
import re
import shutil
from pathlib import Path

from inferdiff import secrets
from inferdiff.envs.lock import Source
from inferdiff.errors import UserError
from inferdiff.system import processes


def is_url(location: str) -> bool:
    return "://" in location or re.match(r"[\w.-]+@[\w.-]+:", location) is not None


def _git(*arguments: str | Path, failure: str) -> str:
    if shutil.which("git") is None:
        raise UserError(f"{failure}: git is not installed. Install it.")
    done = processes.run(["git", *arguments], env=os.environ | {"GIT_TERMINAL_PROMPT": "0"})
    if done.returncode:
        cause = secrets.scrub(processes.last_lines(done.stderr, 1))
        raise UserError(f"{failure}{f' ({cause})' if cause else ''}. Check `source` and `ref`.")
    return done.stdout


def local_commit(folder: str, ref: str, where: str) -> str:
    arguments = ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return _git("-C", folder, *arguments, failure=f"{where}: {folder} has no ref {ref}").strip()


def remote_commit(source: Source, where: str) -> str:
    ref = source.ref or "HEAD"
    if re.fullmatch(r"[0-9a-f]{40}", ref):
        return ref
    failure = f"{where}: cannot find {ref} in {source.location}"
    url = secrets.reveal(source.location)
    listing = _git("ls-remote", "--exit-code", "--", url, ref, f"{ref}^{{}}", failure=failure)
    commits = {name: commit for commit, name in map(str.split, listing.splitlines())}
    exact = (f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}")
    return next((commits[name] for name in exact if name in commits), listing.split()[0])


def check_out(location: str, commit: str, folder: Path) -> None:
    failure = f"cannot fetch {commit} from {location}"
    location = secrets.reveal(location) if is_url(location) else os.path.abspath(location)
    _git("init", "--quiet", folder, failure=failure)
    _git("-C", folder, "fetch", "--quiet", "--depth=1", "--", location, commit, failure=failure)
    _git("-C", folder, "checkout", "--quiet", "FETCH_HEAD", failure=failure)
    (folder / ".git" / "FETCH_HEAD").unlink()  # it holds the URL
