"""Damage to what we generated is repaired, and never becomes a verdict."""

import json
import os
import shutil

import pytest

from support import networks
from support.workdir import ROOT


@pytest.fixture(scope="module")
def first(shared_work):
    models = {name: networks.tiny(scale=scale) for scale, name in enumerate("abcd", 2)}
    return shared_work.configure(
        frameworks={"onnxruntime": ["1.10", "1.19"]}, models=models, probes=["outputs"]
    ).snakemake()


def truncate(path):
    path.write_bytes(path.read_bytes()[:-20])


def test_a_truncated_input_tensor_or_result_is_made_again(first):
    def result(model):
        return first / first.case("1.19", model=model)["results"]["outputs"]

    truncate(next(first.path.glob("results/models/a.*/input0.npy")))
    result("a").unlink()
    truncate(first / json.loads(result("b").read_text())["runs"][0]["file"])
    truncate(result("c"))
    assert {title.split()[2] for title in first.snakemake().ran} == {"a", "b", "c"}
    assert {finding["verdict"] for finding in first.report["findings"]} == {"same"}


def test_clean_removes_the_results_that_the_report_does_not_use_and_no_others(first, work):
    shutil.copytree(first.path, work.path, dirs_exist_ok=True)
    work.config = dict(first.config)
    (work / "results/theirs.txt").touch()
    work.update(models={"a": "a.onnx"}).snakemake()
    assert "Removed" in work.inferdiff("clean", "--results").stdout
    assert [len(list((work / "results" / name).iterdir())) for name in ("outputs", "models")] == [2, 1]
    used = {inference["file"] for inference in work.results("outputs")[0]["passes"][0]["inferences"]}
    assert {str(path.relative_to(work.path)) for path in (work / "results/tensors").iterdir()} == used
    assert (work / "results/theirs.txt").exists()
    assert work.snakemake().ran == []


def test_a_new_lock_under_an_old_name_is_measured_again(work):
    def solve(release):
        shutil.rmtree(work / "envs", ignore_errors=True)
        shutil.rmtree(work / "results/envs", ignore_errors=True)
        (work / "envs").mkdir()
        for suffix in ("yaml", "lock.json"):
            shutil.copy(ROOT / f"envs/onnxruntime-{release}.{suffix}", work / f"envs/onnxruntime-1.{suffix}")
        return work.snakemake().case("1")["imported_version"]

    work.configure(frameworks={"onnxruntime": ["1"]}, models={"m": networks.tiny()}, probes=["outputs"])
    assert (solve("1.10"), solve("1.19")) == ("1.10.0", "1.19.2")


def test_an_import_that_failed_once_is_tried_again(work):
    (work / "code").mkdir()
    (work / "code/sitecustomize.py").write_text(
        "import os, sys\nif os.path.exists('broken'): sys.modules['numpy'] = None"
    )
    (work / "broken").touch()
    versions = [{"version": "1.19", "env": {"PYTHONPATH": "code"}}]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["outputs"])
    assert work.snakemake().case("1.19")["status"] == "unavailable"
    (work / "broken").unlink()
    assert work.snakemake().case("1.19")["status"] == "ok"


def test_a_damaged_library_is_installed_anew_even_with_its_old_size_and_time(work):
    work.env["INFERDIFF_CACHE"] = str(work / "cache")
    work.configure(frameworks={"onnxruntime": ["1.19"]}, models={"m": networks.tiny()}, probes=["outputs"])
    work.inferdiff("prepare")
    library = next(work.path.glob("cache/envs/*/lib/python3.9/site-packages/onnxruntime/capi/*pybind11_state*.so"))
    before = library.stat()
    with library.open("r+b") as file:  # in place, and so also in the cache of downloads
        file.seek(1 << 16)
        file.write(bytes(before.st_size // 2))
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert work.snakemake().case("1.19")["status"] == "ok"
