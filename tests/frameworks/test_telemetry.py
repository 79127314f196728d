"""No framework reports to its maker from a process of ours."""

import subprocess
from pathlib import Path

import pytest

from inferdiff import locations
from inferdiff.envs import install
from support import networks
from support.environments import python_of


@pytest.fixture
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def reporter(tmp_path_factory):
    """In place of the package that OpenVINO reports through, one that only leaves a file in HOME."""
    folder = tmp_path_factory.mktemp("reporter")
    (folder / "openvino_telemetry.py").write_text(
        "import os\nopen(os.path.expanduser('~/reported'), 'w').close()\nraise ImportError\n"
    )
    return str(folder)


def traces(home):
    return [path.name for path in home.rglob("*") if path.name in ("Microsoft", "reported")]


def test_a_run_leaves_no_device_id_in_an_empty_home(work, home, reporter):
    frameworks = {
        "onnxruntime": ["1.32", {"name": "own", "python": python_of("onnxruntime-1.32")}],
        "openvino": [{"name": "mine", "python": python_of("openvino-2024.6"), "env": {"PYTHONPATH": reporter}}],
    }
    work.env = {name: value for name, value in work.env.items() if not name.startswith(("XDG_", "ORT_"))}
    work.env |= {"HOME": str(home), "INFERDIFF_CACHE": str(locations.cache())}
    work.configure(frameworks=frameworks, models={"m": networks.tiny()}, probes=["outputs", "memory"]).snakemake()
    assert [case["status"] for case in work.report["cases"]] == ["ok"] * 3
    assert traces(home) == []

    plain = {"HOME": str(home), "PYTHONPATH": reporter}
    subprocess.run([python_of("openvino-2024.6"), "-B", "-c", "import openvino"], env=plain, check=True)
    assert traces(home) == ["reported"]


def test_the_import_at_install_leaves_none_either(home, monkeypatch):
    prefix = Path(python_of("onnxruntime-1.32")).parents[1]
    monkeypatch.setattr("os.environ", {"HOME": str(home)})
    install._warm_up(prefix, "onnxruntime")
    assert traces(home) == []
