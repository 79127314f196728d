"""`inferdiff pr` on a bot's bumps, with each kind of file that lists packages."""

import pytest

from support import networks
from support.repository import HARMLESS, KINDS, Repository

CONFIG = "probes: [outputs]\nmodels:\n  pool: pool.onnx\n  check: check.py\n"
SLOW = [pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS[1:]]


@pytest.fixture(params=[KINDS[0], *SLOW])
def kind(request):
    return request.param


@pytest.fixture
def repo(tmp_path, kind):
    files = {"config.yaml": CONFIG, "pool.onnx": networks.padded_pool(), "check.py": "import onnxruntime"}
    return Repository(tmp_path).write(files).lock(kind).commit()


def test_the_one_package_that_does_harm_is_blamed_and_its_pin_lets_the_rest_in(repo, kind):
    comment = repo.lock(kind, onnxruntime="1.19.2", **HARMLESS).commit("bump").pr(expect=1)
    assert (repo.finding("outputs", model="pool")["packages"], repo.report["pins"]) == (
        ["onnxruntime"],
        ["onnxruntime==1.18.0"],
    )
    assert comment.startswith(
        "### ❌ This branch makes pool worse in outputs, because of onnxruntime 1.18.0 → 1.19.2\n"
    )
    assert all(
        part in comment for part in ("six 1.16.0 → 1.17.0", "✅ same", "Pin `onnxruntime==1.18.0`", "Pad_Fusion")
    )
    assert not any(part in comment for part in (str(repo.path), ".inferdiff"))
    repo.inferdiff("check", expect=[1])


@pytest.mark.slow
def test_numpy_is_blamed_where_it_breaks_the_import(repo, kind):
    repo.lock(kind, numpy="2.0.2", **HARMLESS).commit("bump").pr("--base", "main", expect=1)
    assert [repo.finding("status", model=name)["packages"] for name in ("pool", "check")] == [["numpy"]] * 2


@pytest.mark.slow
def test_a_harmless_bump_passes_and_a_changed_model_is_compared_with_the_old_one(repo, kind):
    assert "passes: no regression in pool and check" in repo.lock(kind, **HARMLESS).commit("bump").pr()
    changed = {name: releases[1] for name, releases in repo.report["changed_packages"][0]["packages"].items()}
    assert changed == HARMLESS
    model = networks.padded_pool()
    next(node for node in model.graph.node if node.op_type == "AveragePool").op_type = "MaxPool"
    assert "the cause lies in the branch's own files" in repo.write({"pool.onnx": model}).pr(expect=1)
    assert (repo.finding("outputs", model="pool")["verdict"], repo.report["pins"]) == ("regressed", [])
