"""A real git repository, with a project in it whose packages a bot bumps."""

import subprocess

from uv import find_uv_bin

from inferdiff.envs import settings
from support.workdir import Workdir

KINDS = ("requirements.txt", "uv.lock", "pylock.toml", "poetry.lock", "environment.yml")
OLD = {"onnxruntime": "1.18.0", "numpy": "1.26.4", "six": "1.16.0", "idna": "3.6"}
HARMLESS = {"six": "1.17.0", "idna": "3.7"}
_PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = "==3.11.*"\ndependencies = {}\n'


class Repository(Workdir):
    def __init__(self, path):
        super().__init__(path)
        self.env = {name: value for name, value in self.env.items() if not name.startswith(("GITHUB_", "GIT_"))}
        if not (self / ".git").exists() and not (self.path.parent / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=none", "-c", "protocol.file.allow=always"]
        return self.call(["git", *identity, *arguments], [0]).stdout

    def commit(self, branch=None):
        if branch:
            self.git("switch", "--quiet", "--create", branch)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=A change")
        return self

    def _tool(self, *arguments):
        subprocess.run([find_uv_bin(), *arguments], cwd=self.path, env=settings.uv_environment(), check=True)

    def lock(self, kind, **changes):
        """Each file is written by its own tool."""
        pins = [f"{name}=={release}" for name, release in (OLD | changes).items()]
        if kind == "requirements.txt":
            return self.write({kind: "\n".join(pins), ".python-version": "3.11"})
        if kind == "environment.yml":
            return self.write({kind: f"dependencies:\n  - python=3.11\n  - pip\n  - pip: {pins}\n"})
        self.write({"pyproject.toml": _PROJECT.format(pins)})
        if kind == "uv.lock":
            self._tool("lock", "--quiet")
        elif kind == "pylock.toml":
            self._tool("pip", "compile", "--quiet", "--python-version=3.11", "pyproject.toml", "--output-file", kind)
        else:
            self._tool("tool", "run", "--quiet", "poetry", "lock", "--quiet")
        return self

    def pr(self, *arguments, expect=0):
        """Returns the comment. The checkout and its index have to stay as they were."""
        before = self.git("status", "--porcelain"), self.git("ls-files", "--stage", "--debug")
        self.last = self.inferdiff("pr", *arguments, expect=[expect])
        assert (self.git("status", "--porcelain"), self.git("ls-files", "--stage", "--debug")) == before
        return self.last.stderr if expect == 2 else (self / "reports/summary.md").read_text()
