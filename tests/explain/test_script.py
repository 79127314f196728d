"""The comparison that a reproducer carries."""

import ast

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inferdiff.explain.script import differences_module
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


def test_strings_and_later_inferences_are_compared(tmp_path):
    script = module(tensors.allowance(Tolerance()))
    ham, spam = ({"y": np.array([word])} for word in ("ham", "spam"))
    script["save"]([ham, spam], tmp_path / "expected.npz")
    assert script["find"]([ham, spam], tmp_path / "expected.npz") is None
    assert script["find"]([ham, ham], tmp_path / "expected.npz") == "DIFFERS: output y differs, in inference 2"
