"""`inferdiff pr` on changes of code, and in the clones that CI makes."""

import pytest

from support import networks
from support.repository import Repository

APP = """
    import pathlib
    import numpy, onnxruntime
    from settings import SCALE

    session = onnxruntime.InferenceSession("downloaded/m.onnx")

    def f(line):
        pathlib.Path("last_query").write_text(line)
        return __file__, SCALE * session.run(None, {"x": numpy.full((1, 16), float(line), "f")})[0]
"""
FILES = {
    "config.yaml": "probes: [outputs]\nmodels:\n  f: {path: 'app.py:f', samples: lines.txt}\n",
    "app.py": APP,
    "settings.py": "SCALE = 1",
    "lines.txt": "1\n2",
    "downloaded/m.onnx": networks.tiny(),
    ".gitignore": "downloaded/\n",
    "README.md": "Hello.",
    "tools/other.py": "",
}


@pytest.fixture
def repo(tmp_path):
    """The project lies in a subfolder, below its requirements."""
    Repository(tmp_path / "origin").lock("requirements.txt")
    return Repository(tmp_path / "origin/service").write(FILES).commit()


@pytest.mark.linux_figures
def test_a_change_that_no_workload_uses_passes_with_no_measurement(repo):
    comment = repo.write({"README.md": "Bye.", "tools/other.py": "x = 1", "tools/new.py": ""}).commit("docs").pr()
    assert comment.startswith("### ✅ This branch changes nothing that f uses")
    assert (repo.results("outputs"), repo.report["checks"][0]["answer"]) == ([], "passed")
    repo.inferdiff("check")


def test_each_side_runs_its_own_code_and_a_loosened_gate_is_told(repo):
    repo.write({"settings.py": "SCALE = 1.5"}).pr(expect=1)
    assert {one["name"] for one in repo.finding("outputs")["outputs"] if one["differs"]} == {"result[1]"}
    repo.inferdiff("accept", repo.finding("outputs")["id"], "--reason", "wanted")
    comment = repo.pr()
    assert all(part in comment for part in ("with an accepted regression in f", "⚠️ The branch changes `accept`"))


@pytest.mark.slow
def test_a_new_workload_has_to_run(repo):
    config = FILES["config.yaml"] + "  new: new.py\n"
    assert "It is new" in repo.write({"config.yaml": config, "new.py": "import onnxruntime"}).pr()
    assert "no verdict yet on new" in repo.write({"new.py": "import onnxruntime, absent"}).pr(expect=3)


def test_a_shallow_clone_gets_the_command_that_mends_it(repo, tmp_path):
    repo.commit("bump").commit()
    repo.git("clone", "--quiet", "--depth=1", "--no-single-branch", (tmp_path / "origin").as_uri(), tmp_path / "clone")
    clone = Repository(tmp_path / "clone/service")
    assert "git fetch --unshallow origin" in clone.pr("--base", "main", expect=2)
    assert "has no `other`" in clone.pr("--base", "other", expect=2)


def test_a_model_in_git_lfs_is_compared_with_the_bases(tmp_path, program):
    program("git-lfs")
    repo = Repository(tmp_path)
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.onnx")
    files = {"config.yaml": "probes: [outputs]\nmodels: {a: a.onnx, b: b.onnx}", "a.onnx": networks.tiny()}
    repo.write(files | {"b.onnx": networks.tiny(scale=5)}).lock("requirements.txt").commit()
    assert "It changes nothing for b" in repo.write({"a.onnx": networks.tiny(scale=3)}).commit("new").pr(expect=1)
    for stored in (repo / ".git/lfs/objects").rglob("*"):
        stored.is_file() and stored.unlink()
    assert "git lfs fetch origin" in repo.pr(expect=2)


@pytest.mark.parametrize(
    ("removed", "said"), [("../requirements.txt", "this project has no uv.lock"), ("config.yaml", "`inferdiff init`")]
)
def test_what_is_missing_is_named(repo, removed, said):
    (repo / removed).unlink()
    assert said in repo.pr(expect=2)


def test_init_names_the_models_and_the_lock_and_its_config_runs(tmp_path):
    files = {"models/my net.onnx": networks.tiny(), "models/broken.onnx": "no model", "pom.xml": "<project/>"}
    repo = Repository(tmp_path).write(files | {".venv/lib/m.onnx": networks.tiny()}).lock("requirements.txt")
    assert "1 model, and requirements.txt as the baseline" in repo.inferdiff("init").stdout
    repo.inferdiff("run", "--config", "probes=[outputs]")
    assert [(case["model"], case["version"]) for case in repo.report["cases"]] == [
        ("my net", "production"),
        ("my net", "latest"),
    ]
    assert "changes nothing that my net uses" in repo.commit().pr()


PRINTS = "import onnxruntime, os, pathlib\n"


@pytest.mark.parametrize(
    ("program", "change"),
    [
        # A cache in an ignored folder, a module on PYTHONPATH, and a file that is read and written back.
        (
            "import k; p = pathlib.Path('downloaded/c'); p.exists() or p.write_text(k.K); print(p.read_text())",
            "src/k.py",
        ),
        pytest.param(
            "p = pathlib.Path('k.txt'); print(text := p.read_text()); p.write_text(text)",
            "k.txt",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_neither_side_gets_the_others_files(repo, program, change):
    version = "frameworks: {onnxruntime: [{requirements: ../requirements.txt, env: {PYTHONPATH: src}}]}"
    config = f"probes: [outputs]\nmodels: {{s: s.py}}\n{version}"
    repo.write({"config.yaml": config, "s.py": PRINTS + program, change: "K = '1'"}).commit()
    repo.write({change: "K = '9'"}).pr(expect=1)
    assert not (repo / "downloaded/c").exists()


def test_a_renamed_model_meets_its_old_file_and_a_removed_one_is_told(repo):
    files = {"a.onnx": networks.tiny(), "b.onnx": networks.tiny(scale=3), "c.onnx": networks.tiny()}
    repo.write(files | {"config.yaml": "probes: [outputs]\nmodels: {a: a.onnx, c: c.onnx}"}).commit()
    repo.write({"config.yaml": "probes: [outputs]\nmodels: {b: {path: b.onnx, threads: [1, 2]}, c: c.onnx}"}).pr(
        expect=1
    )
    assert (
        "⚠️ The branch stops checking a." in repo.write({"config.yaml": "probes: [outputs]\nmodels: {c: c.onnx}"}).pr()
    )


def test_a_bump_in_a_file_that_is_not_the_chosen_one_is_no_pass(repo):
    repo.write({"../requirements-gpu.txt": "six==1.16.0"}).commit().write({"../requirements-gpu.txt": "six==1.17.0"})
    assert "changes requirements-gpu.txt, but not requirements.txt" in repo.pr(expect=2)


def test_a_lock_that_the_config_names_and_the_branch_lacks_is_an_error(repo):
    said = repo.pr("--config", "frameworks={onnxruntime: [{requirements: gone.txt}]}", expect=2)
    assert "frameworks: there is no gone.txt" in said
