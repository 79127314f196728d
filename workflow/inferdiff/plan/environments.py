"""Which environment a version needs for a target, if it can have one."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec import UNSET, structs

from inferdiff.config.schema import Config, VersionEntry
from inferdiff.envs import fingerprint, git, own_packages, platforms
from inferdiff.envs.lock import Request, Source
from inferdiff.envs.toolkit import toolkit_versions
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import digest, file_digest, slug
from inferdiff.frameworks.packaging import SourceBuild, for_release, precedes
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.records.hardware import Gpu
from inferdiff.records.names import on_cuda
from inferdiff.system import gpus
from inferdiff.system.variables import PATH_VARIABLES, folders, probe_variables

NO_GPU = "there is no CUDA GPU on this machine."


def variables(entry: VersionEntry) -> tuple[dict[str, str], str | None]:
    """The entry's variables, and a fingerprint of the code that they bring in."""
    paths = [
        path
        for name, value in entry.env.items()
        if name in PATH_VARIABLES
        for path in folders(probe_variables({name: value})[name])
    ]
    return entry.env, fingerprint.of_paths(paths) if paths else None


def _own_python(framework: str, entry: VersionEntry, where: str) -> Request:
    path = os.path.expanduser(entry.python or "")
    python = os.path.abspath(
        path if os.path.dirname(path) else shutil.which(path) or path
    )  # a venv's link must stay one
    known = fingerprint.of_python(python, FRAMEWORKS[framework].module, probe_variables(entry.env), where)
    return Request(framework, "python", f"{framework}-own", path=python, fingerprint=known)


def _tree(location: str, ref: str | None, where: str) -> Source:
    if git.is_url(location):
        return Source(location, ref)
    location = os.path.expanduser(location)
    if not Path(location).is_dir():
        raise UserError(f"{where}: {location}: no such folder. Check `source` and `contrib`.")
    return Source(location, ref, git.local_commit(location, ref, where) if ref else fingerprint.of_paths([location]))


def _stem(*parts: object) -> str:
    """Of an environment's files, from those parts that are text."""
    return "-".join(part for part in parts if isinstance(part, str))


def _existing_file(path: str, where: str) -> str:
    path = os.path.expanduser(path)
    if not Path(path).is_file():
        raise UserError(f"{where}: {path}: no such file. Relative paths start at the working directory.")
    return path


def _build_arch(config: Config, cuda: str, where: str) -> str:
    typed = config.cuda.arch
    gpu = Gpu("", "the GPU in `cuda.arch`", typed) if typed else next(iter(gpus.usable()), None)
    if gpu is None or gpu.capability is None:
        raise UserError(f'{where}: there is no GPU here to build for. Add `cuda: {{arch: "8.6"}}` with yours.')
    if obstacle := gpus.obstacle(gpu, cuda, compiling=True):
        raise UnavailableError(obstacle)
    return gpu.capability


def _check_libraries(title: str, release: str, build: SourceBuild, libraries: dict[str, str]) -> None:
    """The build would find this out too, but only after many minutes."""
    unmet: dict[str, str] = {}
    for needs in build.needs:
        found = libraries.get(needs.library)
        if found and not precedes(found, needs.version) and precedes(release, needs.release):
            unmet.setdefault(needs.library, needs.version)
    if unmet:
        found = " and ".join(f"{library} {libraries[library]}" for library in unmet)
        wanted = " and ".join(f"{library} before {version}" for library, version in unmet.items())
        raise UnavailableError(
            f"{title} {release} does not compile with {found}. Name a toolkit with {wanted} in `cuda.toolkit`."
        )


def _from_source(framework: str, entry: VersionEntry, config: Config, cuda: bool, where: str) -> Request:
    known = FRAMEWORKS[framework]
    build = known.source_build
    assert build is not None
    source = _tree(entry.source, entry.ref, where) if entry.source else None
    contrib = arch = toolkit = own_libraries = None
    if cuda:
        toolkit = config.cuda.toolkit and os.path.abspath(os.path.expanduser(config.cuda.toolkit))
        libraries = toolkit_versions(toolkit, where) if toolkit else {"CUDA": build.cuda.version}
        own_libraries = digest(libraries) if toolkit else None  # a toolkit is often upgraded in its place
        arch = _build_arch(config, libraries["CUDA"], where)
        if entry.source:  # which may be patched, so only its build can tell whether it compiles
            sibling = entry.source.rstrip("/").removesuffix(".git").rpartition("/")[0] or "."
            contrib = _tree(entry.contrib or f"{sibling}/{build.contrib}", entry.ref, where)
        else:
            _check_libraries(known.title, entry.version or "", build, libraries)
    remote = [tree for tree in (source, contrib) if tree and tree.revision is None]  # their commits go in the lock
    stem = _stem(
        framework, entry.version, remote and digest(remote, length=6), "source", cuda and "cuda", toolkit and "own"
    )
    return Request(framework, "source", stem, entry.version, None, own_libraries, cuda, source, contrib, arch, toolkit)


def _check_gpu(framework: str, number: str, config: Config) -> None:
    """Before gigabytes are downloaded for it."""
    wheels = FRAMEWORKS[framework].cuda_wheels
    if wheels and config.cuda.prepare == "auto" and number != "latest" and gpus.usable():
        libraries = for_release(wheels.libraries, number)
        if libraries and (obstacle := gpus.obstacle(gpus.usable()[0], libraries.version)):
            raise UnavailableError(obstacle)


def _own_wheel(framework: str, location: str, cuda: bool, config: Config, where: str) -> Request:
    import zipfile

    from packaging.utils import InvalidWheelFilename, parse_wheel_filename

    known, path = FRAMEWORKS[framework], _existing_file(location, where)
    try:
        package, version, _, _ = parse_wheel_filename(Path(path).name)
        with zipfile.ZipFile(path) as wheel:
            files = wheel.namelist()
    except InvalidWheelFilename:
        raise UserError(
            f"{where}: {path} is not named as a wheel is. Keep the name that its build gave it, which ends in "
            "-VERSION-PYTHON-ABI-PLATFORM.whl."
        ) from None
    except zipfile.BadZipFile:
        raise UserError(f"{where}: {path} is truncated, or is no wheel. Copy or build it again.") from None
    if not any(re.match(rf"([^/]+\.data/\w+/)?{known.module}[./]", file) for file in files):
        raise UserError(f"{where}: {path} has no module `{known.module}`. List it under its own framework.")
    if cuda:
        if package != known.package_for(cuda):
            raise UnavailableError(f"{Path(path).name} is no build of {known.package_for(cuda)}, so it has no CUDA.")
        _check_gpu(framework, str(version), config)
    content = file_digest(Path(path))
    stem = _stem(framework, "wheel", slug(str(version)), content[:8], cuda and "cuda")
    return Request(framework, "wheel", stem, path=path, fingerprint=content[:16], cuda=cuda)


def _check_index(entry: VersionEntry, where: str) -> None:
    from packaging.version import VERSION_PATTERN

    if not re.match(r"(https?://([^/]*@)?([^/:@]+|\[.+\])(:\d{1,5})?(/|$)|file:///)", entry.index or ""):
        raise UserError(f"{where}: index: `{entry.index}` is no URL. Write it as for pip, such as https://HOST/simple.")
    if not re.fullmatch(f"latest|{VERSION_PATTERN}", entry.version or "", re.VERBOSE | re.IGNORECASE):
        raise UserError(f"{where}: `{entry.version}` is not a version. Write one such as 1.33.0.dev1, or `latest`.")
    if entry.cuda:
        raise UserError(f"{where}: `cuda` asks for a build, and `index` for a finished wheel. Remove one.")


def _published(framework: str, entry: VersionEntry, cuda: bool, config: Config) -> Request:
    assert entry.version is not None
    if cuda:
        _check_gpu(framework, entry.version, config)
    index = entry.index and f"index-{digest(entry.index, length=6)}"
    stem = _stem(framework, slug(entry.version), index, cuda and "cuda")
    return Request(framework, "index" if entry.index else "release", stem, entry.version, cuda=cuda, index=entry.index)


def with_packages(plain: Request, packages: Sequence[str], pythons: str | None, where: str) -> Request:
    """A program's environment. The name of its files changes with the packages, so an edit locks it anew."""
    files = [*filter(None, [plain.path if plain.kind == "requirements" else None]), *packages]
    own_packages.parse(files, where)  # so that its errors name the config
    pinned = next((f"=={pin.removeprefix('python=')}.*" for pin in plain.pins or () if pin.startswith("python=")), None)
    pythons = pinned or pythons or own_packages.python_of(files)
    request = structs.replace(plain, packages=tuple(packages), pythons=pythons or UNSET)
    content = own_packages.fingerprint(own_packages.of_request(request))
    return structs.replace(request, stem=_stem(plain.stem, "with", digest(content, request.pythons or "", length=8)))


def with_pins(whole: Request, pins: Sequence[str]) -> Request:
    """A version that is a whole file, with some of its packages at other releases."""
    return structs.replace(whole, pins=tuple(pins), stem=_stem(whole.stem, "pinned", digest(pins, length=8)))


def request(framework: str, entry: VersionEntry, target: str, config: Config, has_gpus: bool, where: str) -> Request:
    """`has_gpus` tells whether CUDA environments are to be built at all."""
    known = FRAMEWORKS[framework]
    if not platforms.current().is_linux:
        if on_cuda(target) or entry.source:
            raise UnavailableError("CUDA targets and builds from source are measured only on Linux.")
        has_gpus = False
    if on_cuda(target) and not has_gpus:
        raise UnavailableError(NO_GPU)
    if entry.python:
        return _own_python(framework, entry, where)
    if entry.file:
        path = _existing_file(entry.file, where)
        return Request(framework, "file", f"{framework}-file-{slug(path)}", path=path)
    cuda_wheels = on_cuda(target) and known.cuda_wheels is not None
    if entry.requirements:
        if not own_packages.is_file(entry.requirements):
            endings = ", ".join(own_packages.FILE_ENDINGS)
            raise UserError(f"{where}: requirements: {entry.requirements} does not end in one of {endings}. Rename it.")
        stem = _stem(framework, slug(Path(entry.requirements).name), cuda_wheels and "cuda")
        return Request(
            framework, "requirements", stem, path=_existing_file(entry.requirements, where), cuda=cuda_wheels
        )
    if entry.wheel:
        return _own_wheel(framework, entry.wheel, cuda_wheels, config, where)
    if entry.index:
        _check_index(entry, where)
    cuda_build = entry.cuda and has_gpus
    if on_cuda(target) and known.builds_from_source and not (cuda_build or cuda_wheels or entry.index):
        line = f"{{version: {entry.version}, cuda: true}}" if entry.version else "cuda: true"
        raise UnavailableError(
            f"{known.title} has CUDA only when built for it, which takes long. Ask for it with `{line}`."
        )
    if entry.source or cuda_build:
        try:
            return _from_source(framework, entry, config, cuda_build, where)
        except UnavailableError:
            if on_cuda(target):
                raise
    if entry.source:  # it cannot be built for this GPU, but the CPU is still measured
        return _from_source(framework, entry, config, False, where)
    return _published(framework, entry, cuda_wheels, config)
