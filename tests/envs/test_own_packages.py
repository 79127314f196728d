"""The user's own packages, beside a release or as a whole file."""

import shlex
import subprocess

import pytest
from uv import find_uv_bin

from inferdiff.envs import own_packages, settings
from inferdiff.errors import UserError
from support import package_server

POETRY_LOCK = """
[[package]]
name = "NumPy"
version = "2.0.2"
optional = false
groups = ["main"]
markers = {main = "python_version >= \\"3.9\\""}

[[package]]
name = "pytest"
version = "8.0.0"
groups = ["dev"]

[[package]]
name = "pywin32"
version = "306"
files = [{file = "pywin32-306-cp311-cp311-win_amd64.whl"}]

[metadata]
python-versions = "^3.10"
"""
PYLOCK = """
lock-version = "1.0"
requires-python = ">=3.10"

[[packages]]
name = "NumPy"
version = "2.0.2"
marker = 'python_version >= "3.9"'
"""
PROJECT = """
    [project]
    name = "shop"
    version = "1"
    description = "Sells things."
    requires-python = ">=3.11,<3.12"
    dependencies = ["onnxruntime==1.19.2", "numpy==1.26.4"]

    [dependency-groups]
    dev = ["iniconfig"]

    [build-system]
    requires = ["flit_core"]
    build-backend = "flit_core.buildapi"
"""


@pytest.mark.parametrize(("name", "text"), [("poetry.lock", POETRY_LOCK), ("pylock.toml", PYLOCK)])
def test_a_lock_gives_what_production_installs(here, name, text):
    (here / name).write_text(text)
    assert own_packages.parse([name], "here").packages == ['NumPy==2.0.2 ; python_version >= "3.9"']
    assert own_packages.python_of([name]) == ">=3.10"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_requirements_file_is_read_as_powershell_or_pip_compile_saves_it(here, encoding):
    (here / "base.txt").write_bytes("six==1.16.0  # via x\r\n".encode(encoding))
    (here / "all.txt").write_bytes("-r base.txt\r\n\r\nidna \\\r\n  >=3\r\n".encode(encoding))
    assert ["".join(line.split()) for line in own_packages.parse(["all.txt"], "here").packages] == [
        "six==1.16.0",
        "idna>=3",
    ]


@pytest.mark.parametrize(
    ("item", "said"),
    [("gone.txt", "gone.txt: no such file"), ("./app", "has no pyproject.toml"), ("a b!", "`a b!` is no requirement")],
)
def test_what_is_not_there_is_named(here, item, said):
    with pytest.raises(UserError, match=said):
        own_packages.parse([item], "here")


def test_a_package_that_does_not_exist_is_named(work):
    work.write({"check.py": "import onnxruntime"})
    arguments = ["compare", "check.py", "onnxruntime==1.18", "onnxruntime==1.19", "--with", "no-such-package-7f3a9c"]
    said = work.inferdiff(*arguments, expect=[2]).stderr
    assert all(part in said for part in ("no-such-package-7f3a9c", "Check the names"))


@pytest.mark.slow
def test_two_requirements_files_are_taken_as_they_are(work):
    files = {
        name: f"onnxruntime==1.18.0\nnumpy=={numpy}\n" for name, numpy in [("a.txt", "1.26.4"), ("b.txt", "2.0.2")]
    }
    work.write(files | {"check.py": "import onnxruntime"})
    work.inferdiff("compare", "check.py", "onnxruntime==a.txt", "b.txt", "--probes", "outputs", expect=[1])
    assert work.finding("status")["packages"] == ["numpy"]
    assert "ImportError" in work.finding("status")["summary"]
    assert [one["packages"] for one in work.report["changed_packages"]] == [{"numpy": ["1.26.4", "2.0.2"]}]


@pytest.mark.slow
def test_the_report_of_compare_lets_bisect_find_a_function_with_its_samples_and_packages(work):
    program = "import onnxruntime, six\n\ndef f(line):\n    assert onnxruntime.__version__ < line\n"
    work.write({"app.py": program, "limit.txt": "1.19.2"})
    flags = ["--with", "six", "--samples", "limit.txt", "--probes", "outputs", "--config", "explain=false"]
    work.inferdiff("compare", "app.py:f", "onnxruntime==1.18.1", "1.19.2", *flags, expect=[1])
    assert "1.19.0 → 1.19.2" in work.inferdiff(*shlex.split(work.finding("status")["command"])[1:]).stdout


@pytest.mark.slow
def test_a_uv_lock_brings_the_project_and_gives_way_to_the_version_under_test(work):
    script = """
        # /// script
        # dependencies = ["six"]
        # ///
        import importlib.util, onnxruntime, shop, six
        assert not importlib.util.find_spec("iniconfig")
        print(shop.NAME)
    """
    work.write({"pyproject.toml": PROJECT, "src/shop/__init__.py": "NAME = 'shop'", "tools/check.py": script})
    subprocess.run([find_uv_bin(), "lock"], cwd=work.path, env=settings.uv_environment(), check=True)
    work.configure(
        frameworks={"onnxruntime": [{"name": "production", "requirements": "uv.lock"}, "1.20"]},
        models={"check": {"path": "tools/check.py", "requirements": "uv.lock"}},
        probes=["outputs"],
    ).inferdiff("run")
    assert [case["imported_version"] for case in work.report["cases"]] == ["1.19.2", "1.20.1"]
    assert "numpy" not in work.report["changed_packages"][0]["packages"]
    work.write({"src/shop/__init__.py": "raise SystemExit(4)"}).inferdiff("run", expect=[3])


@pytest.mark.slow
def test_a_package_with_no_wheel_is_built_and_a_private_index_keeps_its_secret(work, tmp_path_factory):
    root = tmp_path_factory.mktemp("index")
    package_server.publish(root, "private-thing", "1.0")
    with package_server.serving(root) as address:
        work.env["PRIVATE_INDEX"] = f"{address}/simple"
        requirements = "--extra-index-url ${PRIVATE_INDEX}\nprivate-thing\ndocopt==0.6.2\nonnxruntime==1.12.0\n"
        work.write({"requirements.txt": requirements, "check.py": "import docopt, onnxruntime, private_thing"})
        models = {"check": {"path": "check.py", "requirements": "requirements.txt"}}
        work.configure(frameworks={"onnxruntime": ["1.19"]}, models=models, probes=["outputs"]).inferdiff("run")
    assert work.case("1.19")["imported_version"] == "1.19.2"
    assert package_server.holding_the_token(work.path) == []
