"""Machines and GPUs other than this one."""

import platform

import pytest

from inferdiff.config.schema import Config, Cuda, VersionEntry
from inferdiff.envs import requirements, wheels
from inferdiff.envs.lock import find_lock
from inferdiff.errors import UnavailableError
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.plan import environments
from support import shipped_locks
from support.guests import as_platform
from support.package_server import write_wheel

NO_WHEEL = {("osx-arm64", "opencv-4.5.2"): "4.5.3", ("osx-arm64", "onnxruntime-1.10"): "1.12.0"}


@pytest.fixture
def arm(here, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")


def test_a_wheel_for_a_newer_glibc_is_solved_for_that_one(arm, here):
    write_wheel(here, "mine", "1.0").rename("mine-1.0-py3-none-manylinux_2_34_aarch64.whl")
    listed = requirements.parse(["--no-index", "--find-links .", "mine"], here / "env.yaml")
    assert [wheel.name for wheel in wheels.solve(listed, "3.11", ())] == ["mine"]


@pytest.mark.parametrize("subdir", shipped_locks.OTHERS)
def test_each_platform_finds_shipped_locks_of_its_own(here, subdir):
    with as_platform(subdir):
        locks = {request.stem: find_lock(request) for request in shipped_locks.requests()}
    assert {(subdir, stem) for stem in locks if not locks[stem]} == {key for key in NO_WHEEL if key[0] == subdir}
    assert {package.subdir for lock in locks.values() if lock for package in lock.conda} == {subdir, "noarch"}


@pytest.mark.slow
@pytest.mark.parametrize("subdir", shipped_locks.OTHERS)
def test_the_shipped_versions_solve_or_name_the_nearest_release_with_a_wheel(here, subdir):
    for stem, lock in shipped_locks.solved(subdir).items():
        framework, version = stem.split("-")
        if nearest := NO_WHEEL.get((subdir, stem)):
            assert f"has no wheel for {subdir}" in lock and lock.endswith(f"{nearest}.")
        else:
            assert lock.platform == subdir and lock.packages[FRAMEWORKS[framework].package].startswith(version)


def test_a_wheel_for_a_newer_macos_is_solved_for_that_one(here):
    write_wheel(here, "mine", "1.0").rename("mine-1.0-py3-none-macosx_15_0_arm64.whl")
    listed = requirements.parse(["--no-index", "--find-links .", "mine"], here / "env.yaml")
    with as_platform("osx-arm64"):
        assert [wheel.name for wheel in wheels.solve(listed, "3.11", ())] == ["mine"]


def test_cuda_is_unavailable_off_linux_and_the_cpu_is_still_measured(here):
    entry = VersionEntry(version="4.12", cuda=True)
    with as_platform("win-64"):
        assert environments.request("opencv", entry, "cpu", Config(), True, "here").kind == "release"
        with pytest.raises(UnavailableError, match="only on Linux"):
            environments.request("opencv", entry, "cuda", Config(), True, "here")


@pytest.mark.slow
def test_the_cuda_wheel_of_onnx_runtime_solves_for_aarch64(arm):
    solved = wheels.solve(requirements.Requirements(["onnxruntime-gpu==1.32.0"]), "3.11", ())
    assert ("onnxruntime-gpu", "1.32.0") in [(wheel.name, wheel.version) for wheel in solved]


def test_a_gpu_too_new_for_our_toolchain_is_refused_before_a_build_and_the_cpu_is_still_measured(here):
    def request(arch, target):
        config = Config(cuda=Cuda(arch=arch))
        return environments.request("opencv", VersionEntry(version="4.12", cuda=True), target, config, True, "here")

    with pytest.raises(UnavailableError, match=r"needs CUDA 12\.8 or later.*cuda\.toolkit"):
        request("12.0", "cuda")
    assert (request("12.0", "cpu").stem, request("9.0", "cuda").stem) == ("opencv-4.12", "opencv-4.12-source-cuda")
