import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff import locations
from inferdiff.config import text
from inferdiff.errors import UserError
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import Sources


def load(here, content, **overrides):
    (here / "config.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(Sources([], overrides)).config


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
    assert loaded.timing_of("yolov3").budget_s == 7  # or the command that samples more would not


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
        ("tolerance: {latency: 0,05}", "tolerance.latency: `0,05` has a comma. Decimals take a point: write 0.05."),
        ("tolerance:\n  latency: 0,05", "write 0.05."),
        ("frameworks: {onnxruntime: [1,18]}", "is read as the two versions 1 and 18. A release number takes a point"),
        ("frameworks:\n  onnxruntime: 1,18", "write 1.18."),
        ("frameworks:\n  onnxruntime: >=1.16", "line 2: `>=1.16` is a range of versions"),
        ("frameworks: {onnxruntime: [>=1.16]}", "`>=1.16` is a range of versions"),
        ("frameworks: {onnxruntime: ['<2']}", "`<2` is a range of versions"),
        ("frameworks: {onnxruntime-gpu: [1.19]}", "Write `onnxruntime`. For its GPU build, add `targets: [cuda]`."),
        ("models: {a: {path: a.onnx, variant_of: a}}", "`a` is no other model"),
        ("models: {a: {path: a.onnx, inputs: {x: {step: 32}}}}", "step: spaces the sizes up to `max_shape`"),
        ("tolerance: {by_output: {y: {cosine: 99}}}", "by_output.y.cosine: must be at most 1"),
        ("a:\n\tb: 1", "line 2: not valid YAML"),
        ("```yaml\nthreads: 2\n```", "the ``` belongs to Markdown"),
        ("threads:\xa02\nexplain: false", "line 1 has a no-break space"),
        ("models:\n  m:\xa0m.onnx", "models: expected a map of `name: value`. A no-break space follows its colon"),
        ("timing:\n  budget_s:\xa05", "A no-break space follows its colon"),
        ("a: &a [*a]", "once its aliases are expanded"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(here, content, message):
    with pytest.raises(UserError, match=r"^config\.yaml: .*" + re.escape(message)):
        load(here, content)


@pytest.mark.parametrize("path", sorted((locations.SHIPPED / "config").rglob("*.yaml")), ids=lambda path: path.name)
def test_each_shipped_config_is_valid(path):
    assert load_config(Sources([str(path)])).config.models


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("tolerance: {latency: 5}", "tolerance.latency: `5` is read as 500%. For 5%, write 0.05"),
        (
            "accept: [{model: a, aspect: latency, reason: r, up_to: 50%}]",
            "read as a ratio of 0.5. To accept 50% more, write 1.5",
        ),
        ("frameworks: {onnxruntime: [1.19, 1.10]}", "1.19 is the baseline, so the findings describe a downgrade"),
        ("models:\nthreads: 2", "models: has nothing under it, so the models of the default config are used"),
        ("tolerance: {latency: 150%}\nframeworks: {opencv: [4, 5], onnxruntime: [1.9, 1.19.2, 1.19]}", None),
    ],
)
def test_a_value_that_is_rarely_meant_still_loads_and_gets_a_warning(here, content, warning):
    (here / "config.yaml").write_text(content)
    warnings = load_config(Sources()).warnings
    assert [warning in found for found in warnings] == ([True] if warning else [])


def test_a_models_tolerance_changes_only_the_keys_that_it_names(here):
    loaded = load(
        here,
        "tolerance: {latency: 0.2, outputs: {atol: 0.5}}\n"
        "models: {a: {path: a.onnx, tolerance: {outputs: {rtol: 0.1}, by_output: {debug: ignore}}}, b: b.onnx}",
    )
    own, shared = loaded.tolerance_of("a"), loaded.tolerance_of("b")
    assert (own.latency, own.outputs.atol, own.outputs.rtol, own.by_output["debug"].ignore) == (0.2, 0.5, 0.1, True)
    assert (shared.outputs.rtol, shared.by_output) == (1e-3, {})


def test_a_variant_takes_its_models_workload(here):
    loaded = load(here, "models: {b: {path: b.onnx, variant_of: a}, a: {path: a.onnx, samples: s, inputs: {x: [2]}}}")
    assert (loaded.models["b"].samples, loaded.models["b"].inputs["x"].shape) == (["s"], [2])


@pytest.mark.parametrize("page", ["recipes", "outputs"])
def test_each_config_in_the_manual_loads_without_a_warning(here, page):
    blocks = re.findall(r"```yaml\n(.*?)```", (locations.SHIPPED / f"docs/{page}.md").read_text(), re.DOTALL)
    for block in blocks:
        (here / "config.yaml").write_text(block)
        assert load_config(Sources()).warnings == []
    assert blocks
