"""Machines and GPUs other than this one."""

import platform

import pytest

from inferdiff.config.schema import Config, Cuda, VersionEntry
from inferdiff.envs import requirements, solve, wheels
from inferdiff.envs.lock import Request
from inferdiff.errors import UnavailableError
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.plan import environments
from support.package_server import write_wheel
from support.workdir import ROOT

SHIPPED = sorted(path.name.removesuffix(".yaml") for path in (ROOT / "envs").glob("*.yaml"))


@pytest.fixture
def arm(here, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")


def test_a_wheel_for_a_newer_glibc_is_solved_for_that_one(arm, here):
    write_wheel(here, "mine", "1.0").rename("mine-1.0-py3-none-manylinux_2_34_aarch64.whl")
    listed = requirements.parse(["--no-index", "--find-links .", "mine"], here / "env.yaml")
    assert [wheel.name for wheel in wheels.solve(listed, "3.11", ())] == ["mine"]


@pytest.mark.slow
@pytest.mark.parametrize("stem", SHIPPED)
def test_the_shipped_versions_solve_for_aarch64(arm, stem):
    framework, version = stem.split("-")
    lock = solve.write_lock(Request(framework, "release", stem, version), "a test")
    assert {package.subdir for package in lock.conda} == {"linux-aarch64", "noarch"}
    assert lock.packages[FRAMEWORKS[framework].package].startswith(version)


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
