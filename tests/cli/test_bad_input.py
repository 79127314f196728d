import types

import numpy as np
import onnx
import pytest

from inferdiff.cli import main
from support import networks
from support.workdir import BIN

GOOD = "frameworks: {onnxruntime: [1.19]}\nprobes: [outputs]\nmodels: {m: {path: m.onnx}}\n"


def model(entry):
    return GOOD.replace("{path: m.onnx}", entry)


@pytest.fixture(scope="module")
def earlier(shared_work):
    work = shared_work
    whole = networks.convolutions().SerializeToString()
    files = {
        "m.onnx": whole,
        "empty.onnx": b"",
        "cut.onnx": whole[:-30],
        "lfs.onnx": b"version https://git-lfs.github.com/spec/v1\n",
    }
    for name, content in files.items():
        (work / name).write_bytes(content)
    onnx.save(networks.convolutions(), work / "split.onnx", save_as_external_data=True, location="gone.data")
    (work / "gone.data").unlink()
    np.save(work / "pickled.npy", np.array([{}]), allow_pickle=True)
    np.save(work / "small.npy", np.ones((2, 2)))
    (work / "dark.cfg").write_text("[net]\nwidth=8\nheight=8\n[convolutional]\nfilters=9\nsize=3\n")
    (work / "dark.weights").write_bytes(bytes(100))
    (work / "config.yaml").write_text(GOOD)
    work.inferdiff("run")
    return work


def stored(work):
    return {path: path.read_bytes() for path in (work / "results").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (GOOD + "treads: 2", "bad.yaml: treads: unknown key. Did you mean `threads`?"),
        (GOOD + "probes: [leak]", "bad.yaml: line 4: `probes` is given twice"),
        (
            GOOD.replace("onnxruntime: [1.19]", "opencv: [4.5.9]"),
            "frameworks.opencv: no release 4.5.9. Nearest: 4.5.5, 4.6.0.",
        ),
        (model("nowhere.onnx"), "models.m.path: nowhere.onnx: no such file"),
        (model("empty.onnx"), "empty.onnx is empty"),
        (model("cut.onnx"), "cut.onnx is truncated"),
        (model("dark.cfg"), "dark.weights is truncated"),
        (model("lfs.onnx"), "Run `git lfs pull`"),
        (model("split.onnx"), "gone.data, which is missing"),
        (
            model("{path: m.onnx, inputs: {t0: [1, 3]}}"),
            "inputs.t0: the shape [1, 3] does not fit the model's [1, 16, 32, 32]",
        ),
        (model("{path: m.onnx, inputs: {t0: {file: small.npy}}}"), "the shape [2, 2] does not fit"),
        (model("{path: m.onnx, inputs: {t0: {file: pickled.npy}}}"), "pickled.npy holds pickled objects"),
        (model("{path: m.onnx, batches: [2]}"), "first dimension is fixed"),
        (GOOD + "#" * 2**20, "larger than 1 MiB"),
        (GOOD + "gate: " + "[" * 50_000, "nested deeper than 16 levels"),
    ],
    ids=lambda value: "config" if "\n" in value else value[-28:],
)
def test_bad_input_ends_in_one_message_and_loses_nothing(earlier, config, message):
    before = stored(earlier)
    (earlier / "bad.yaml").write_text(config)
    done = earlier.inferdiff("run", "--configfile", "bad.yaml", expect=[2])
    [line] = done.stderr.splitlines()
    assert message in line
    assert stored(earlier) == before
    assert any(path.name == "report.html" for path in before)
    assert "gave no verdict" in (earlier / "reports/summary.md").read_text()


@pytest.mark.parametrize("release", ["1.19", "1.18"], ids=["locked", "not locked"])
def test_no_network_says_what_to_do(work, release):
    nowhere = "http://127.0.0.1:9"
    work.env |= {"INFERDIFF_CACHE": str(work / "cache"), "CONDA_CHANNEL_ALIAS": nowhere, "UV_DEFAULT_INDEX": nowhere}
    done = work.inferdiff("compare", "prelu", f"onnxruntime=={release}", expect=[2])
    assert "Check the network" in done.stderr.splitlines()[-1]


def test_a_full_disk_says_so_and_the_same_command_then_works(work, program):
    """A library stands in for the disk: it refuses every write to an input tensor."""
    (work / "full.c").write_text(
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <errno.h>\n#include <string.h>\n#include <sys/types.h>\n"
        "ssize_t write(int fd, const void *data, size_t size) {\n"
        '  if (size > 6 && !memcmp(data, "\\x93NUMPY", 6)) { errno = ENOSPC; return -1; }\n'
        '  return ((ssize_t (*)(int, const void *, size_t))dlsym(RTLD_NEXT, "write"))(fd, data, size);\n}\n'
    )
    work.call([program("gcc"), "-shared", "-fPIC", "full.c", "-o", "full.so"], [0])
    work.configure(frameworks={"onnxruntime": ["1.19"]}, models={"m": networks.tiny()}, probes=["outputs"])
    done = work.call(["env", f"LD_PRELOAD={work / 'full.so'}", BIN / "inferdiff", "run"], [2])
    assert "input0.npy: the disk is full" in done.stderr.splitlines()[-1]
    work.inferdiff("run")


def test_a_snakemake_without_our_dependencies_is_told_what_to_install(work):
    (work / "sitecustomize.py").write_text("import sys\nsys.modules['rattler'] = None\n")
    work.env["PYTHONPATH"] = str(work.path)
    assert f"lacks rattler. Run `{BIN}/python" in work.snakemake(expect=[2]).last.stderr


def test_a_full_folder_for_temporary_files_is_named(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("shutil.disk_usage", lambda folder: types.SimpleNamespace(free=0))
    monkeypatch.setattr("sys.argv", ["inferdiff", "run"])
    with pytest.raises(SystemExit, match="2"):
        main.main()
    assert f"{tmp_path}: the folder for temporary files is full" in capsys.readouterr().err
