"""Builds OpenCV from source. An interrupted build goes on where it stopped."""

import os
import re
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

from inferdiff import locations
from inferdiff.envs import git
from inferdiff.envs.lock import Archive, Lock, Request, Source
from inferdiff.errors import UserError, progress
from inferdiff.files import build_once, digest, locked
from inferdiff.host import processes

_OFF = (
    "BUILD_TESTS BUILD_PERF_TESTS BUILD_EXAMPLES BUILD_JAVA BUILD_opencv_apps WITH_IPP WITH_ADE WITH_OPENCL "
    "WITH_NVCUVID WITH_NVCUVENC WITH_FFMPEG WITH_GSTREAMER WITH_GTK WITH_JPEG WITH_PNG WITH_TIFF WITH_WEBP "
    "WITH_OPENJPEG WITH_JASPER WITH_OPENEXR WITH_LAPACK WITH_EIGEN WITH_KLEIDICV"
)
_ACTIVATED = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do [ -e "$f" ] && . "$f"; done; exec "$@"'


def _unpack(archive: Archive, folder: Path) -> None:
    from inferdiff.envs import releases

    releases.download(archive, folder / archive.file)
    with tarfile.open(folder / archive.file) as file:
        file.extractall(folder, filter="data")
    (folder / archive.file).unlink()


def _tree(source: Source, locked_commit: str | None) -> Path:
    commit = source.revision if source.ref and source.revision else locked_commit
    if commit is None:
        return Path(source.location).resolve()
    return build_once(locations.cache() / "sources" / commit, lambda to: git.check_out(source.location, commit, to))


def fetch(request: Request, lock: Lock) -> tuple[Path, Path | None]:
    """The trees of OpenCV and of contrib."""
    if archive := lock.archive:
        folder = build_once(locations.cache() / "sources" / archive.sha256[:16], lambda to: _unpack(archive, to))
        return next(folder.glob("*/opencv")), next(folder.glob("*/opencv_contrib"))
    assert request.source is not None
    contrib = _tree(request.contrib, lock.commits.get("contrib")) if request.contrib else None
    return _tree(request.source, lock.commits.get("opencv")), contrib


def _options(request: Request, contrib: Path | None, prefix: Path, work: Path) -> list[str]:
    options = dict.fromkeys(_OFF.split(), "OFF") | {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_INSTALL_PREFIX": f"{work}/stage",
        "CMAKE_INSTALL_LIBDIR": "lib",
        "OPENCV_DOWNLOAD_PATH": f"{work}/downloads",  # by default it is inside the user's source
        "OPENCV_PYTHON3_INSTALL_PATH": "python",
        "OPENCV_SKIP_PYTHON_LOADER": "ON",  # the loader holds absolute paths
        "PYTHON3_EXECUTABLE": f"{prefix}/bin/python",
        "BUILD_LIST": "dnn,cudev,python3" if request.cuda else "dnn,python3",
    }
    if request.cuda:
        options |= dict.fromkeys(("WITH_CUDA", "WITH_CUDNN", "OPENCV_DNN_CUDA"), "ON") | {
            "OPENCV_EXTRA_MODULES_PATH": f"{contrib}/modules",
            "CUDA_NVCC_EXECUTABLE": f"{request.toolkit or prefix}/bin/nvcc",  # or every .cu fails on `cicc`
            "CUDA_ARCH_BIN": request.arch or "",
            "CUDA_ARCH_PTX": "",
        }
        if request.toolkit:
            options["CUDA_TOOLKIT_ROOT_DIR"] = request.toolkit
    return [f"-D{name}={value}" for name, value in options.items()]


def _step(command: list[str], prefix: Path, work: Path, name: str) -> None:
    variables = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    variables |= {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    log = work / "build.log"
    shown = -30.0
    with (
        log.open("a", buffering=1) as sink,
        subprocess.Popen(
            ["bash", "-c", _ACTIVATED, "activated", *command],
            cwd=work,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            preexec_fn=processes.die_with_parent,
        ) as process,
    ):
        for line in process.stdout or ():
            sink.write(line)
            if (count := re.match(r"\[(\d+)/(\d+)\]", line)) and time.monotonic() - shown > 30:
                shown = time.monotonic()
                progress(f"building {name}: {count[1]} of {count[2]} files")
    if process.returncode:
        raise UserError(
            f"the build of {name} failed. Its log is {log}; the same command resumes it.\n"
            + processes.last_lines(log.read_text(errors="replace"))
        )


def install_folder(request: Request, lock: Lock) -> Path:
    revisions = [tree and tree.revision for tree in (request.source, request.contrib)]
    key = digest(lock.hash, revisions, request.cuda, request.arch, request.toolkit, length=16)
    return locations.cache() / "envs" / f"opencv-{key}"


def build(request: Request, lock: Lock, prefix: Path, jobs: int) -> Path:
    def compile_into(folder: Path) -> None:
        opencv, contrib = fetch(request, lock)
        # Not keyed by a folder's fingerprint, so that an edit recompiles only what it touches.
        key = digest(str(prefix), str(opencv), request.cuda, request.arch, request.toolkit)
        work = locations.cache() / "builds" / key
        with locked(work):
            work.mkdir(exist_ok=True)
            options = _options(request, contrib, prefix, work)
            _step(["cmake", "-G", "Ninja", *options, str(opencv)], prefix, work, request.stem)
            _step(["ninja", "-j", str(jobs), "install"], prefix, work, request.stem)
            for part in (work / "stage").iterdir():
                shutil.move(part, folder / part.name)

    return build_once(install_folder(request, lock), compile_into)
