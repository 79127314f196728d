"""A framework is one folder and one line. The toy one comes from an index on loopback, and from a wheel's path."""

import ast
import re
import shutil

import onnx
import pytest

from inferdiff import locations
from inferdiff.frameworks.registry import FRAMEWORKS
from support import networks
from support.package_server import TOKEN, holding_the_token, publish, serving, write_wheel
from support.workdir import ROOT

PATCHED = "toy-2.0+patched-py3-none-any.whl"
TOY = "def load(path):\n    return lambda x: x * {}\n"


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    """A copy of the product with the toy framework added."""
    copy = tmp_path_factory.mktemp("product")
    for folder in ("workflow", "config", "envs", "profiles"):
        shutil.copytree(ROOT / folder, copy / folder)
    frameworks = copy / "workflow/inferdiff/frameworks"
    shutil.copytree(ROOT / "tests/support/toy", frameworks / "toy")
    registry = frameworks / "registry.py"
    registry.write_text(registry.read_text().replace("_NAMES = (\n", '_NAMES = (\n    "toy",\n'))
    return copy / "workflow"


@pytest.fixture
def index(work, product, tmp_path_factory):
    root = tmp_path_factory.mktemp("server")
    publish(root, "toy", "1.0", TOY.format(2))
    publish(root, "toy", "2.0.dev1", TOY.format(3))
    write_wheel(work / "dist", "toy", "2.0+patched", TOY.format(2))
    work.env["PYTHONPATH"] = str(product)
    with serving(root) as address:
        yield f"{address}/simple"


def outcomes(work):
    outputs = {
        found["candidate"]: found["verdict"]
        for found in work.report["findings"]
        if found["aspect"] == "outputs" and found["baseline"] == work.report["cases"][0]["version"]
    }
    return [(case["imported_version"], outputs.get(case["version"])) for case in work.report["cases"]]


def test_versions_of_a_toy_framework_are_compared(work, index, tmp_path_factory):
    versions = [
        {"name": "nightly", "version": "latest", "index": index},
        {"name": "patched", "wheel": f"dist/{PATCHED}"},
        {"name": "listed", "file": "dist/own.yaml"},
    ]
    (work / "dist/own.yaml").write_text(f"dependencies: [python=3.9, pip: [numpy<2, ./{PATCHED}]]")
    work.configure(frameworks={"toy": versions}, models={"m": networks.tiny()}, probes=["outputs"])
    config = shutil.move(work / "config.yaml", tmp_path_factory.mktemp("config"))
    done = work.inferdiff("run", "--configfile", config, expect=[1])
    assert outcomes(work) == [("2.0.dev1", None), ("2.0+patched", "regressed"), ("2.0+patched", "regressed")]
    assert "Toy" in done.stdout
    assert TOKEN not in done.stdout + done.stderr
    assert holding_the_token(work.path) == []
    assert not any("://" in lock.read_text() for lock in (work / "envs").glob("*.lock.json"))


@pytest.mark.slow
def test_compare_takes_an_index_and_a_wheel(work, index):
    onnx.save(networks.tiny(), work / "m.onnx")
    versions = [f"toy==1.0@{index}", f"toy==dist/{PATCHED}"]
    work.inferdiff("compare", "m.onnx", *versions, "--probes", "outputs")
    assert outcomes(work) == [("1.0", None), ("2.0+patched", "same")]
    assert holding_the_token(work.path) == []


@pytest.mark.slow
def test_latest_on_an_index_is_todays_nightly(work, index, tmp_path_factory):
    onnx.save(networks.tiny(), work / "m.onnx")
    with serving(root := tmp_path_factory.mktemp("nightlies")) as address:
        for version, factor, exit_code in (("2.0.dev2", 2, 0), ("2.0.dev3", 3, 1)):
            publish(root, "toy", version, TOY.format(factor))
            versions = [f"toy==dist/{PATCHED}", f"toy==latest@{address}/simple"]
            work.inferdiff("compare", "m.onnx", *versions, "--probes", "outputs", expect=[exit_code])
            assert work.report["cases"][1]["imported_version"] == version


def test_no_code_outside_a_frameworks_folder_has_its_name_as_a_value():
    """A message may give one as an example."""
    names = "|".join({name for key, known in FRAMEWORKS.items() for name in (key, known.module)})
    found = [
        f"{path.relative_to(locations.PACKAGE)}: {node.value}"
        for path in locations.PACKAGE.rglob("*.py")
        if "frameworks" not in path.relative_to(locations.PACKAGE).parts
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and re.fullmatch(rf"\S*({names})\S*", str(node.value), re.IGNORECASE)
    ]
    assert found == []
