import json
import re

import pytest

from inferdiff.cli import compare, main
from inferdiff.errors import UserError
from inferdiff.probes.registry import load_config


def loaded(*words):
    return load_config(compare.sources(main._parser().parse_args(["compare", *words]))).config


def test_flags_and_further_models_become_the_config(here):
    found = loaded(
        *("a/model.onnx", "b/model.onnx", "int8.ONNX", "onnxruntime==1.19", "1.32"),
        *("--samples", "data", "--probes", "outputs,latency", "--budget", "5", "--input", "sr=16000"),
        *("--config", "timing={pause_s: 0.1}"),
    )
    assert {name: entry.variant_of for name, entry in found.models.items()} == {
        "model": None,
        "b/model.onnx": "model",
        "int8": "model",
    }
    assert (found.models["int8"].samples, found.models["int8"].inputs["sr"].value) == (["data"], "16000")
    assert (found.probes, found.timing.budget_s, found.timing.pause_s) == (["outputs", "latency"], 5, 0.1)


def test_the_written_config_holds_no_secret(here, monkeypatch):
    monkeypatch.setenv("INFERDIFF_SECRETS", "{}")
    versions = "frameworks={onnxruntime: [{version: 1.19, env: {TOKEN: hunter2222}}]}"
    loaded("m.onnx", "onnxruntime==1.19.2@https://me:hunter2222@example.org/simple", "--config", versions)
    [written] = here.rglob("compare.yaml")
    assert json.loads(written.read_text())["frameworks"]["onnxruntime"][0]["name"] == "1.19.2 from example.org"
    assert "hunter2222" not in written.read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["opencv==4.8", "--input", "x=a.npy", "--input", "x=b.npy"], "--input is given twice for `x`"),
        (["opencv==4.8", "--input", "a.png", "--input", "b.png"], "pass them as --samples"),
        (["onnxruntime-gpu==1.19"], "Write `onnxruntime`, and add `--target cuda`"),
        (["onnxruntime>=1.16"], "is a range of versions"),
        (["onnxruntime==1,18"], "write 1.18"),
        (["other.onnx"], "No version is named"),
    ],
)
def test_a_mistake_on_the_command_line_names_its_cause(here, words, message):
    with pytest.raises(UserError, match=re.escape(message)):
        loaded("m.onnx", *words)
