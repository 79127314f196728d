"""Other platforms on this machine: Windows under Wine, and Linux on aarch64 under qemu.

Each gets a real Python of its own, with inferdiff installed from a wheel. All is kept in the cache for the next run.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

from uv import find_uv_bin

from inferdiff import locations
from inferdiff.cache import build_once
from inferdiff.envs import conda, downloads, platforms, settings
from inferdiff.envs.lock import Recipe
from inferdiff.files import file_digest
from support.workdir import ROOT, Workdir

HOME = locations.cache().with_name("inferdiff-guests")
PINS = ROOT / "requirements/run.txt"
_PASSED_ON = ("PATH", "HOME", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "PIP_INDEX_URL", "HTTPS_PROXY")


def as_platform(subdir):
    return mock.patch.object(platforms, "current", lambda: platforms.PLATFORMS[subdir])


def from_debian(packages):
    """By the program that each has."""
    if missing := [package for program, package in packages.items() if not shutil.which(program)]:
        root = ["sudo"] * bool(os.getuid())
        subprocess.run([*root, "apt-get", "update", "-qq"], check=True)
        install = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "-qq"]
        subprocess.run([*root, *install, *" ".join(missing).split()], check=True, stdout=subprocess.DEVNULL)


def from_conda_forge(subdir, *specs):
    def build(prefix):
        with as_platform(subdir):
            conda.install(conda.solve(Recipe(["conda-forge"], list(specs), [])), prefix)

    return build_once(HOME / f"{subdir}-{specs[0].partition('=')[0]}", build)


def _uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], env=settings.uv_environment(), check=True)


def _wheel(folder):
    _uv("build", "--wheel", "--out-dir", folder, ROOT)
    return next(Path(folder).glob("*.whl"))


class Guest(Workdir):
    """A working directory whose commands run on the other platform."""

    def __init__(self, path, system):
        super().__init__(path)
        self.system, self.env = system, system.env

    def inferdiff(self, *arguments, expect=(0,)):
        return self.call([*self.system.inferdiff, *arguments], expect)

    def planted(self, fault, name=None):
        """The real ONNX Runtime 1.19, with a fault of support/planted_anywhere."""
        variables = {"PYTHONPATH": self.system.path(ROOT / "tests/support/planted_anywhere"), "PLANT": fault}
        return {"name": name or fault.partition("=")[0], "version": "1.19", "env": variables}

    def python(self, *arguments, expect=(0,)):
        return self.call([*self.system.python, *arguments], expect)

    def call(self, command, expect):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8", "timeout": 3000}
        done = subprocess.run(command, cwd=self.path, env=self.env, **options)
        assert done.returncode in expect, done.stdout[-3000:] + done.stderr[-6000:]
        assert "Traceback" not in done.stderr, done.stderr[-6000:]
        return done


class _Relay(BaseHTTPRequestHandler):
    """Wine's TLS wants a list of revoked certificates, which a mirror may lack. So this side makes the connection."""

    def do_GET(self):
        url = settings.channel_url("conda-forge") + self.path.removeprefix("/conda-forge")
        answer = downloads.session(url).request(self.command, url, timeout=120)
        self._send(answer.status_code, answer.content)

    do_HEAD = do_GET

    def do_POST(self):
        """For `git_for_wine`."""

        def local(text):
            return re.sub(
                r"\b([A-Z]):/", lambda drive: f"{HOME}/wine/dosdevices/{drive[1].lower()}:/", text.replace("\\", "/")
            )

        arguments, folder, variables = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        variables = os.environ | {name: local(value) for name, value in variables.items()}
        done = subprocess.run(["git", *map(local, arguments)], cwd=local(folder), env=variables, capture_output=True)
        printed = "Z:" * ("--show-toplevel" in arguments) + done.stdout.decode()
        self._send(200, json.dumps([done.returncode, printed, done.stderr.decode()]).encode())

    def _send(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Windows:
    subdir = "win-64"

    def __init__(self):
        from_debian({"wine": "wine wine64", "ld": "binutils"})
        self.base = from_conda_forge(self.subdir, "python=3.11")
        venv = HOME / f"windows-{file_digest(PINS)[:8]}"
        self.env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(HOME / "wine"),
            "WINEDEBUG": "-all",
            "WINEPATH": ";".join(map(self.path, (self.base, venv / "Scripts"))),
            "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b;winedbg.exe=d",  # NumPy needs the real C library
            "INFERDIFF_CACHE": self.path(HOME / "windows-cache"),
        }
        build_once(HOME / "wine", self._make_prefix)
        build_once(venv, self._make_venv)
        self.python, self.inferdiff = (["wine", venv / f"Scripts/{name}.exe"] for name in ("python", "inferdiff"))
        with tempfile.TemporaryDirectory() as folder:
            wheel = self.path(_wheel(folder))
            self._run(*self.python, "-m", "pip", "install", "--quiet", "--no-deps", "--force-reinstall", wheel)

    @staticmethod
    def path(path):
        return "Z:" + str(path).replace("/", "\\")

    def _run(self, *command):
        Guest(HOME, self).call(command, [0])

    def _make_prefix(self, prefix):
        """Extensions in Rust need a library for random numbers, which Wine 8 lacks."""
        self._run("wineboot", "--init")
        self._run("winecfg", "-v", "win10")
        library = prefix / "drive_c/windows/system32/bcryptprimitives.dll"
        if not library.exists():
            (exports := prefix / "random.def").write_text("EXPORTS\nProcessPrng=advapi32.SystemFunction036\n")
            subprocess.run(["ld", "-m", "i386pep", "--shared", "-e", "0", "-o", library, exports], check=True)

    def _make_venv(self, venv):
        self._run("wine", self.base / "python.exe", "-m", "venv", self.path(venv))
        with tempfile.TemporaryDirectory() as folder:
            wanted = [self.path(_wheel(folder)), "--constraint", self.path(PINS)]
            self._run("wine", venv / "Scripts/python.exe", "-m", "pip", "install", "--quiet", *wanted)
        shutil.copy(ROOT / "tests/support/git_for_wine.py", venv / "Lib/site-packages")
        make = (
            "import sys, pip._vendor.distlib.scripts as s; s.ScriptMaker('', sys.argv[1]).make('git=git_for_wine:main')"
        )
        self._run("wine", venv / "Scripts/python.exe", "-c", make, self.path(venv / "Scripts"))

    @contextmanager
    def running(self):
        with ThreadingHTTPServer(("127.0.0.1", 0), _Relay) as relay:
            threading.Thread(target=relay.serve_forever, daemon=True).start()
            self.env["CONDA_CHANNEL_ALIAS"] = f"http://127.0.0.1:{relay.server_port}"
            try:
                yield self
            finally:
                relay.shutdown()


class Arm:
    subdir = "linux-aarch64"
    path = staticmethod(str)

    def __init__(self):
        tools = from_conda_forge("linux-64", "qemu-execve-aarch64", "sysroot_linux-aarch64=2.39")
        base = from_conda_forge(self.subdir, "python=3.11")
        sysroot = tools / "aarch64-conda-linux-gnu/sysroot"
        shutil.copy(base / "lib/libgcc_s.so.1", sysroot / "lib64")  # which every real system has
        # The emulator starts every child through the first script, which runs this machine's own programs as they are.
        # The second is what Python takes for itself, so that this machine's shell can start it.
        emulator, python = HOME / "aarch64", base / "bin/emulated-python"
        emulator.write_text(
            f"#!/bin/sh\nexport QEMU_EXECVE='{emulator}' QEMU_LD_PREFIX='{sysroot}'\n"
            'case $3 in /bin/* | /sbin/* | /usr/*) shift 2; exec "$@" ;; esac\n'
            f"exec '{tools}/bin/qemu-execve-aarch64' -cpu neoverse-n1 \"$@\"\n"
        )
        python.write_text(f"#!/bin/sh\nexec '{emulator}' -0 '{python}' '{base}/bin/python' \"$@\"\n")
        for script in (emulator, python):
            script.chmod(0o755)
        self.env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        self.env |= {"LANG": "C.UTF-8", "SLURM_CONF": os.devnull, "INFERDIFF_CACHE": str(HOME / "aarch64-cache")}
        self.python = [python]
        self.inferdiff = [*self.python, base / "bin/inferdiff"]
        with tempfile.TemporaryDirectory() as folder:
            where = ["--python", sys.executable, "--python-version=3.11", "--python-platform=aarch64-manylinux_2_35"]
            _uv("pip", "install", *where, "--prefix", base, "--compile-bytecode", "-r", PINS, _wheel(folder))

    @contextmanager
    def running(self):
        yield self


SYSTEMS = {"windows": Windows, "aarch64": Arm}
