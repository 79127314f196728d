import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff import locations
from inferdiff.config import config, text
from inferdiff.errors import UserError
from inferdiff.records.settings import Sources


def load(here, content, **overrides):
    (here / "config.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return config.load(Sources([], overrides)).config


def versions(loaded, framework="onnxruntime"):
    return [entry.version for entry in loaded.frameworks[framework]]


@given(st.lists(st.from_regex(r"[0-9]{1,4}(\.[0-9]{1,2}){1,2}", fullmatch=True), min_size=1))
def test_a_version_stays_the_text_that_was_typed(numbers):
    assert text.parse(f"[{', '.join(numbers)}]", "test") == numbers


def test_the_users_frameworks_replace_the_defaults_and_other_keys_merge(here):
    loaded = load(here, "frameworks: {onnxruntime: [1.10, 1.20]}\ntolerance: {outputs: {rtol: 1e-2}}")
    assert list(loaded.frameworks) == ["onnxruntime"]
    assert versions(loaded) == ["1.10", "1.20"]
    assert (loaded.tolerance.outputs.rtol, loaded.tolerance.outputs.atol) == (0.01, 1e-5)


def test_text_from_the_command_line_is_converted_by_the_schema(here):
    loaded = load(here, "", explain="false", timing={"budget_s": "7"})
    assert (loaded.explain, loaded.timing.budget_s) == (False, 7)
    assert loaded.models["yolov3"].timing is None  # or the command that samples more would not


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_from_windows_in_other_letter_case_works(here, encoding):
    content = "Frameworks:\r\n  OpenCV: [v4.8.0]\r\ntargets: [CUDA]\r\nmodels:\r\n  modèle: a b.onnx\r\n"
    loaded = load(here, content.encode(encoding))
    assert (versions(loaded, "opencv"), loaded.targets) == (["4.8.0"], ["cuda"])
    assert loaded.models["modèle"].path == "a b.onnx"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tolerance: {latncy: 1}", "tolerance.latncy: unknown key. Did you mean `latency`?"),
        ("", "is empty"),
        ("threads: 0", "threads: must be at least 1"),
        ("limits: {memory_mb: 2GB}", "limits.memory_mb: expected a whole number"),
        ("frameworks: {opencv: [4.8, 4.8]}", "`4.8` is listed twice"),
        ("frameworks: {opencv: [{version: 4.8, switches: {winograde: no}}]}", "Did you mean `winograd`?"),
        ("frameworks: {opencv: [{version: 4.8, python: p}]}", "exactly one of"),
        ("frameworks: {opencv: 4.7 4.8}", "is not a release number"),
        ("models: {a: {builtin: prelu, path: a.onnx}}", "models.a: needs exactly one"),
        ("accept: [{model: a, aspect: leak}]", "`reason` is missing"),
        ("a:\n\tb: 1", "line 2: not valid YAML"),
        ("a: &a [*a]", "once its aliases are expanded"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(here, content, message):
    with pytest.raises(UserError, match=r"^config\.yaml: .*" + re.escape(message)):
        load(here, content)


@pytest.mark.parametrize("path", sorted((locations.SHIPPED / "config").rglob("*.yaml")), ids=lambda path: path.name)
def test_each_shipped_config_is_valid(path):
    assert config.load(Sources([str(path)])).config.models
