"""Builds from source that cannot succeed."""

import pytest

from inferdiff.config.schema import Config, Cuda, VersionEntry
from inferdiff.engine import pinning
from inferdiff.errors import UnavailableError, UserError
from inferdiff.plan import environments
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import Sources
from support import networks


def toolkit(folder, cuda, cudnn):
    for part in ("bin", "include"):
        (folder / part).mkdir(parents=True)
    (folder / "bin/nvcc").write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {cuda}, V{cuda}.89'\n")
    (folder / "bin/nvcc").chmod(0o755)
    header = "cudnn.h" if cudnn < 8 else "cudnn_version.h"
    (folder / "include" / header).write_text(f"#define CUDNN_MAJOR {cudnn}\n#define CUDNN_MINOR 1\n")
    return str(folder)


def request(version, folder=None, arch="7.5"):
    config = Config(cuda=Cuda(arch=arch, toolkit=folder))
    return environments.request("opencv", VersionEntry(version=version, cuda=True), "cuda", config, True, "here")


@pytest.mark.parametrize(
    ("version", "cuda", "cudnn", "refusal"),
    [
        ("4.5.5", "10.2", 7, None),
        ("4.5.5", "12.6", 9, "CUDA 12.6 and cuDNN 9.1. Name a toolkit with CUDA before 12.0 and cuDNN before 9.0 in"),
        ("4.8.1", "12.1", 8, None),
        ("4.8.1", "12.2", 8, "with CUDA 12.2. Name a toolkit with CUDA before 12.2 in"),
        ("4.9", "12.3", 8, None),
        ("4.9", "12.3", 9, "with cuDNN 9.1. Name"),
        ("4.10", "12.6", 9, None),
        ("4.12", "13.0", 9, "with CUDA 13.0. Name"),
        ("latest", "13.0", 9, None),
    ],
)
def test_a_toolkit_that_a_release_does_not_compile_with_is_refused_at_once(here, version, cuda, cudnn, refusal):
    folder = toolkit(here / "cuda", cuda, cudnn)
    if refusal:
        with pytest.raises(UnavailableError, match=refusal):
            request(version, folder)
    else:
        assert request(version, folder).toolkit == folder


def test_our_toolchain_and_the_gpu_are_checked_alike(here):
    with pytest.raises(UnavailableError, match=r"OpenCV 4\.6 does not compile with CUDA 12\.1"):
        request("4.6")
    with pytest.raises(UnavailableError, match=r"needs CUDA 11\.8 or later"):
        request("4.8", toolkit(here / "cuda", "11.4", 8), arch="9.0")
    with pytest.raises(UserError, match="has no bin/nvcc"):
        request("4.8", str(here))


def test_a_build_for_cuda_that_is_refused_leaves_the_gate_without_an_answer(here):
    config = {"frameworks": {"opencv": [{"version": one, "cuda": True} for one in ("4.7", "4.8")]}}
    config["cuda"] = {"prepare": "always", "arch": "7.5", "toolkit": toolkit(here / "cuda", "12.6", 9)}
    sources = Sources([], config | {"models": {"m": {"builtin": "prelu"}}})
    plan = pinning.plan(load_config(sources), sources, cluster=False, dry_run=True)
    assert [check.aspect for check in plan.checks if check.target == "cuda"] == ["status"]


@pytest.mark.slow
def test_a_failed_build_costs_only_its_version_passes_nothing_and_is_tried_again(work):
    (work / "opencv").mkdir()
    (work / "opencv/CMakeLists.txt").write_text(
        f'file(APPEND "{work / "attempts"}" "x")\nmessage(FATAL_ERROR "cuDNN is missing")\n'
    )
    (work / "envs").mkdir()
    (work / "envs/opencv-source.yaml").write_text("dependencies: [python=3.9, cmake<4, ninja]")  # spares the compilers
    versions = ["4.7", "4.8", {"name": "dev", "source": "opencv"}]
    work.configure(frameworks={"opencv": versions}, models={"m": networks.convolutions()}, probes=["outputs"])
    assert "cuDNN is missing" in work.inferdiff("run", expect=[3]).stderr
    assert [case["status"] for case in work.report["cases"]] == ["ok", "ok", "unavailable"]
    assert work.case("dev")["message"].startswith("the build of opencv-source failed. Its log is ")
    work.inferdiff("run", expect=[3])
    assert (work / "attempts").read_text() == "xx"
    assert "but opencv-source, which failed to build" in work.inferdiff("prepare", expect=[2]).stderr
