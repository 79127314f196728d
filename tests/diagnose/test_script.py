"""A reproducer's script, and the comparison that it carries."""

import ast

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff.diagnose.reproducer.rendering import render
from inferdiff.diagnose.reproducer.script import differences_module
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.registry import ASPECTS
from inferdiff.records.tolerance import OutputRule, Tolerance
from inferdiff.stats import tensors

RULES = [{}, {"rtol": 0.1}, {"cosine": 0.999}, {"top_k": 2}, {"ignore": True}, {"cosine": 0.5, "atol": 1e-3}]
CHANGES = {
    "none": lambda array: array,
    "rounding": lambda array: (array * (1 + 1e-6)).astype(array.dtype),
    "small part": lambda array: np.concatenate([array[:2], array[2:] * 0.9]).astype(array.dtype),
    "gain": lambda array: (array * 1.05).astype(array.dtype),
    "order": lambda array: array[:, ::-1],
    "shape": lambda array: array[None],
    "type": lambda array: array.astype(np.float64),
    "nan": lambda array: np.where(array == array.max(), np.nan, array).astype(np.float32),
}


def module(allowed):
    source, names = differences_module(allowed, ["y"]), {}
    ast.parse(source, feature_version=(3, 7))
    exec(source, names)
    return names


@given(st.sampled_from(RULES), st.sampled_from(list(CHANGES)), st.sampled_from(["float32", "float16", "int64"]))
def test_the_script_judges_as_the_report_does(tmp_path_factory, rule, change, dtype):
    expected = (np.random.default_rng(0).uniform(0.1, 1, (10, 12)) * ([[640]] * 2 + [[2]] * 8)).astype(dtype)
    allowed = tensors.allowance(Tolerance(by_output={"*": OutputRule(**rule)}))
    script, path = module(allowed), tmp_path_factory.mktemp("script") / "expected.npz"
    script["save"]([{"y": expected}], path)
    found = {"renamed": CHANGES[change](expected)}
    assert (script["find"]([found], path) is None) == tensors.agree(tensors.compare({"y": expected}, found, allowed))


def test_wrong_values_do_not_hide_behind_a_new_type():
    difference, expected = module(tensors.allowance(Tolerance()))["difference"], np.float32([0.1, 2])
    assert difference(expected, np.float16([0.1, 2]), {}) == "has the type float16 in place of float32"
    assert "float32, and differs by up to 2 " in difference(expected, np.float16([0.1, 0]), {})


def test_strings_and_later_inferences_are_compared(tmp_path):
    script = module(tensors.allowance(Tolerance()))
    ham, spam = ({"y": np.array([word])} for word in ("ham", "spam"))
    script["save"]([ham, spam], tmp_path / "expected.npz")
    assert script["find"]([ham, spam], tmp_path / "expected.npz") is None
    assert (
        script["find"]([ham, ham], tmp_path / "expected.npz")
        == "DIFFERS: output y is 'ham' in place of 'spam', in inference 2"
    )


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_kind_of_script_is_valid_and_only_memory_needs_linux(framework):
    known, name = FRAMEWORKS[framework], 'it\'s "x"\n'
    model = {"format": "onnx", "files": ["model.onnx"], "outputs": [name], "plain_outputs": False, "feeds": 2}
    model |= {"seed": 0, "types": {name: "float32", "b": "int8"}, "other_types": {name: "bf16", "b": ""}}
    model |= {"shapes": {name: [1, -1, 3]}, "strings": True, "sequences": [name], "batched": [True] * 2}
    switches = {switch: values.tries[0] for switch, values in known.switches.items()}
    plain = {"target": "cpu", "cuda": False, "threads": 1, "switches": {}, "lines": {}, "options": {}}
    plain |= {"ignored": "", "files": {}, "variables": {}}
    other = plain | {"target": known.targets[1], "cuda": "cuda" in known.targets, "variables": {"A": name}}
    other |= {"switches": switches, "lines": {key: known.switch_line(key, value) for key, value in switches.items()}}
    for kind in (*ASPECTS, "import"):
        for unit, each, count in (("bytes", "inference", 1), ("descriptors", "load", 3)):
            source = render(
                "reproduce.py.jinja",
                **{"framework": framework, "module": known.module, "before_import": known.before_import},
                **{"model": model, "sides": {"baseline": plain, "candidate": other}, "kind": kind},
                **{"repeats": count, "loads_count": count, "batch": count, "pause_s": count - 1},
                filling=count > 1 and {"A": name},
                leak={"unit": unit, "each": each},
            )
            ast.parse(source, feature_version=(3, 7))
            assert ("/proc" in source) == (kind in ("peak_memory", "leak"))
