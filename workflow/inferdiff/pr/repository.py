"""Asks git about the user's repository, and never writes to it."""

import os
import shutil
from pathlib import Path

from inferdiff import secrets
from inferdiff.errors import UserError
from inferdiff.system import processes

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_BASE_VARIABLES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
# Without the last, even a question would write the index anew.
VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1", "GIT_OPTIONAL_LOCKS": "0"}
_FETCH = "Run `git fetch --unshallow origin`, or check out with `fetch-depth: 0`."


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root

    def _call(self, arguments: tuple[str, ...], variables: dict[str, str]) -> tuple[str | None, str]:
        done = processes.run(["git", *arguments], env=os.environ | VARIABLES | variables, cwd=self.root)
        return None if done.returncode else done.stdout, secrets.scrub(processes.last_lines(done.stderr, 3))

    def ask(self, *arguments: str) -> str | None:
        answer = self._call(arguments, {})[0]
        return answer and answer.strip()

    def git(self, *arguments: str, **variables: str) -> str:
        answer, cause = self._call(arguments, variables)
        if answer is None:
            raise UserError(f"{self.root}: `git {arguments[0]}` failed: {cause}")
        return answer

    def paths(self, *arguments: str, **variables: str) -> list[str]:
        return self.git(arguments[0], "-z", *arguments[1:], **variables).split("\0")[:-1]

    def commit(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def merge_base(self, typed: str | None) -> tuple[str, str]:
        """The base's name, and the commit at which the branch left it."""
        targets = [typed] if typed else [os.environ[name] for name in _BASE_VARIABLES if os.environ.get(name)]
        names = [name for target in targets for name in (target, f"origin/{target}")] or _USUAL_BASES
        name, tip = next(((name, tip) for name in names if (tip := self.commit(name))), (None, None))
        is_shallow = self.ask("rev-parse", "--is-shallow-repository") == "true"
        if name is None or tip is None:
            wanted = targets[0] if targets else "main"
            fetch = f"`git fetch{' --unshallow' * is_shallow} origin {wanted}:refs/remotes/origin/{wanted}`"
            kind = "shallow clone" if is_shallow else "repository"
            raise UserError(f"--base: this {kind} has no `{wanted}`. Name another base, or run {fetch}.")
        if commit := self.ask("merge-base", tip, "HEAD"):
            return name, commit
        if is_shallow:
            raise UserError(f"--base: this shallow clone lacks the commit at which the branch left {name}. {_FETCH}")
        raise UserError(f"--base: {name} and the working tree have no commit in common. Name another base.")


def around(folder: Path) -> Repository:
    if shutil.which("git") is None:
        raise UserError("`pr` needs git. Install it.")
    root, cause = Repository(folder)._call(("rev-parse", "--show-toplevel"), {})
    if root is None:
        raise UserError(f"{folder}: `pr` compares two states of a git repository. Run it inside one. {cause}")
    return Repository(Path(root.rstrip("\n")))
