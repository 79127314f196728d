"""One working directory, changed step by step."""

import os
import shutil

import onnx
import pytest

from inferdiff.envs import install
from inferdiff.envs.lock import Request, find_lock
from support import networks

OLD, NEW = "onnxruntime 1.10, cpu", "onnxruntime 1.19, cpu"


@pytest.fixture(scope="module")
def first(shared_work):
    config = {"probes": ["outputs", "latency"], "timing": {"budget_s": 0.1}}
    return shared_work.configure(
        frameworks={"onnxruntime": ["1.10"]}, models={"a": networks.tiny()}, **config
    ).snakemake()


@pytest.fixture
def work(first, work):
    """A copy, with every time stamp new."""
    shutil.copytree(first.path, work.path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    work.config = dict(first.config)
    return work


def test_a_second_run_does_nothing_and_still_ends_with_the_findings(first):
    assert first.ran == [f"outputs of a on {OLD}", "timing of a, cpu"]
    done = first.snakemake("--sdm", "conda").last
    assert "Nothing to be done" in done.stderr
    assert done.stdout.endswith("reports/report.html\n")


def test_a_changed_tolerance_repeats_no_measurement_and_rewrites_the_report(work):
    for latency in (0.123, 0.05):
        assert work.update(tolerance={"latency": latency}).snakemake().ran == []
        assert ("0.123" in (work / "reports/report.html").read_text().partition("<script")[0]) == (latency == 0.123)


def test_a_deleted_result_is_measured_again_and_preparing_repeats_nothing(work):
    next((work / "results/latency").glob("*.json")).unlink()
    work.inferdiff("prepare")
    assert work.snakemake().ran == ["timing of a, cpu"]


@pytest.mark.slow
def test_another_directory_is_given_as_snakemake_users_expect(work):
    (work / "elsewhere.yaml").write_text("frameworks: {onnxruntime: [1.10]}\nmodels: {a: ../a.onnx}\nprobes: [outputs]")
    work.snakemake("--directory", "other", "--configfile", "elsewhere.yaml")
    assert "ONNX Runtime 1.10" in (work / "other/reports/summary.md").read_text()


def test_an_added_model_runs_only_its_own_jobs(work):
    work.update(models={"a": "a.onnx", "b": "a.onnx"})
    assert work.snakemake().ran == [f"outputs of b on {OLD}", "timing of b, cpu"]


def test_an_added_version_runs_its_own_jobs_and_the_timing_and_a_removed_one_leaves(work):
    assert work.update(frameworks={"onnxruntime": ["1.10", "1.19"]}).snakemake().ran == [
        f"outputs of a on {NEW}",
        "timing of a, cpu",
    ]
    assert work.update(frameworks={"onnxruntime": ["1.10"]}).snakemake().ran == []
    assert [case["version"] for case in work.report["cases"]] == ["1.10"]


def test_a_changed_model_is_measured_again_even_with_its_old_size_and_time(work):
    work.snakemake()
    before = (work / "a.onnx").stat()
    onnx.save(networks.tiny(scale=3), work / "a.onnx")
    os.utime(work / "a.onnx", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert work.snakemake().ran == [f"outputs of a on {OLD}", "timing of a, cpu"]


@pytest.mark.slow
def test_a_library_rebuilt_in_the_users_own_environment_is_measured_again(work):
    lock = find_lock(Request("onnxruntime", "release", "onnxruntime-1.10"))
    shutil.copytree(install.prefix_of(lock, "rattler"), work / "own", symlinks=True)
    work.update(frameworks={"onnxruntime": [{"name": "ours", "python": "own/bin/python"}]}, probes=["outputs"])
    assert work.snakemake().ran == ["outputs of a on onnxruntime ours, cpu"]
    assert work.snakemake().ran == []  # so nothing was written there either
    with next((work / "own").glob("lib/python3.9/site-packages/onnxruntime/capi/*pybind11_state*.so")).open(
        "ab"
    ) as library:
        library.write(b"\0")
    assert work.snakemake().ran == ["outputs of a on onnxruntime ours, cpu"]
