"""The platforms that locks are made for. Each stands for its oldest system that we support."""

import platform
import re
import sys
from pathlib import Path

from msgspec import Struct

OLDEST_GLIBC = 28  # that is 2.28
_OLDEST_MACOS = 13


class Platform(Struct, frozen=True):
    subdir: str  # its name in conda, and in a lock
    suffix: str  # of the names of its environment files and locks
    machine: str  # as its wheels name it

    @property
    def is_linux(self) -> bool:
        return self.subdir.startswith("linux")

    @property
    def is_windows(self) -> bool:
        return self.subdir.startswith("win")

    @property
    def oldest(self) -> int:
        """The minor version of glibc, or the major version of macOS."""
        return OLDEST_GLIBC if self.is_linux else _OLDEST_MACOS

    @property
    def virtual_packages(self) -> dict[str, str]:
        """What conda's solver is told, so that a lock does not depend on the machine that solved it."""
        if self.is_linux:
            return {"__glibc": f"2.{OLDEST_GLIBC}", "__linux": "4.18", "__unix": "0", "__cuda": "99"}
        return {"__win": "10"} if self.is_windows else {"__osx": f"{_OLDEST_MACOS}.0", "__unix": "0"}

    def for_uv(self, version: int) -> tuple[str, dict[str, str]]:
        """Its name and variables, at a version such as `oldest`."""
        if self.is_linux:
            return f"{self.machine}-manylinux_2_{version}", {}
        if self.is_windows:
            return "x86_64-pc-windows-msvc", {}
        return f"{self.machine.replace('arm64', 'aarch64')}-apple-darwin", {"MACOSX_DEPLOYMENT_TARGET": f"{version}.0"}

    def versions_in(self, text: str) -> list[int]:
        """Those that the tags of wheels in a text ask for."""
        tag = r"manylinux_2_(\d+)" if self.is_linux else r"macosx_(\d+)_\d+"
        return [] if self.is_windows else list(map(int, re.findall(rf"{tag}_(?:{self.machine}|universal2)", text)))

    def runs(self, tag: str) -> bool:
        """Whether a wheel with this platform tag is for some version of it."""
        system = "(manylinux.*|linux)" if self.is_linux else "win" if self.is_windows else "macosx_.*"
        return bool(re.fullmatch(rf"any|{system}_({self.machine}|universal2)", tag))

    def python(self, prefix: Path) -> Path:
        return prefix / ("python.exe" if self.is_windows else "bin/python")

    def library_paths(self, prefix: Path) -> dict[str, list[str]]:
        if self.is_windows:
            return {"PATH": [str(prefix), str(prefix / "Library" / "bin")]}
        return {"LD_LIBRARY_PATH": [f"{prefix}/lib"]} if self.is_linux else {}

    @property
    def site_packages(self) -> str:
        """A pattern, from the prefix on."""
        return "Lib/site-packages" if self.is_windows else "lib/python3*/site-packages"


PLATFORMS = {
    one.subdir: one
    for one in (
        Platform("linux-64", "", "x86_64"),
        Platform("linux-aarch64", "-aarch64", "aarch64"),
        Platform("win-64", "-win-64", "amd64"),
        Platform("osx-arm64", "-osx-arm64", "arm64"),
        Platform("osx-64", "-osx-64", "x86_64"),
    )
}


def current() -> Platform:
    """Windows on ARM runs the x64 builds."""
    system = {"win32": "win", "darwin": "osx"}.get(sys.platform, "linux")
    return PLATFORMS.get(f"{system}-{platform.machine()}") or PLATFORMS[f"{system}-64"]
