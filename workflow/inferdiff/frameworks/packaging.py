"""How a framework is installed where its ordinary wheel will not do: from wheels for CUDA, or from source."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

T = TypeVar("T")


class CudaLibraries(Struct, frozen=True):
    version: str  # of CUDA
    conda: tuple[str, ...]


class CudaWheels(Struct, frozen=True):
    package: str
    libraries: dict[str, CudaLibraries]  # by the first release that needs them


class Build(Struct, frozen=True):
    """One build from source."""

    contrib: Path | None
    toolchain: Path  # the environment that holds Python, CMake and the compilers
    work: Path
    cuda_arch: str | None  # None for a build without CUDA
    toolkit: str | None  # the user's own CUDA toolkit


class Needs(Struct, frozen=True):
    """From one of its versions on, a library compiles only with newer releases of a framework."""

    library: str  # CUDA or cuDNN
    version: str
    release: str  # the oldest that compiles with it


class SourceBuild(Struct, frozen=True):
    """A CMake project that installs its module into `python/` and its libraries into `lib/`."""

    package: str  # on the package index; its source archive holds both trees
    tree: str  # the name of the main tree
    contrib: str  # the name of the second tree, which a build with CUDA needs
    tools: tuple[str, ...]  # conda packages, with Python first
    compiler: str  # the major version of GCC
    cuda: CudaLibraries
    needs: tuple[Needs, ...]
    cmake_options: Callable[[Build], dict[str, str]]


def precedes(number: str, release: str) -> bool:
    """Whether a version as a config gives it lies before a release. `4` stands for the newest 4.x."""
    first = tuple(map(int, release.split(".")))
    return number != "latest" and (*map(int, re.findall(r"\d+", number)), 9999, 9999)[: len(first)] < first


def for_release(table: Mapping[str, T], number: str) -> T | None:
    """The entry that applies to a release, in a table that lists first releases from the newest down."""
    return next((entry for first, entry in table.items() if not precedes(number, first)), None)
