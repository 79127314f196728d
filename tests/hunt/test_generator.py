from contextlib import suppress

import numpy as np
import onnx
import pytest

from inferdiff.diagnose.reference import evaluator
from inferdiff.diagnose.reference.evaluator import evaluator_of
from inferdiff.hunt import operators, steering
from inferdiff.hunt.generator.generate import RECIPES, Draft, generate
from inferdiff.records.hunt import Searched


def drafts(count, seed=0):
    """As a search draws them, but for the largest, which take long to build."""
    chooser = steering.Steering(list(RECIPES), RECIPES, str(seed), Searched(framework="any", target="cpu"))
    return [draft for number in range(count) if (draft := chooser.draft(number)).scale != "large"]


@pytest.fixture(scope="module")
def made():
    return [(draft, test_case) for draft in drafts(900) if (test_case := generate(draft))]


def test_it_covers_150_operators_and_few_drafts_come_to_nothing(made):
    assert len(made) > 0.93 * 900
    covered = {operator for _, test_case in made for operator in test_case.operators}
    assert len(covered) >= 150
    assert covered <= set(operators.generated()) <= set(operators.of_onnx())


def test_every_model_passes_the_checker_with_shape_inference(made):
    for _, test_case in made:
        onnx.checker.check_model(test_case.example.model, full_check=True)


def test_the_inputs_have_the_declared_types_and_shapes(made):
    for _, test_case in made:
        for feed in test_case.example.feeds:
            assert list(feed) == [declared.name for declared in test_case.example.model.graph.input]
            for declared in test_case.example.model.graph.input:
                tensor, array = declared.type.tensor_type, feed[declared.name]
                assert onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) == array.dtype
                for dim, size in zip(tensor.shape.dim, array.shape, strict=True):
                    assert dim.dim_param or dim.dim_value == size


def test_it_varies_types_ranks_sizes_signs_opsets_and_threads(made):
    arrays = [array for _, test_case in made for array in test_case.example.feeds[0].values()]
    assert {array.dtype.name for array in arrays} >= {"float32", "float16", "int64", "int8", "uint8", "bool"}
    assert {array.ndim for array in arrays} >= {0, 1, 2, 3, 4, 5}
    assert max(array.size for array in arrays) > 200_000
    assert {(array.min() < 0, array.max() > 0) for array in arrays if array.size > 99} >= {(0, 1), (1, 0), (1, 1)}
    assert len({test_case.example.model.opset_import[0].version for _, test_case in made}) > 12
    assert {test_case.threads for _, test_case in made} == {1, 2}


def test_small_models_stay_clear_of_overflow_and_division_by_zero(made):
    small = [test_case.example for draft, test_case in made if draft.scale == "small" and draft.dtype == "float32"]
    answers = []
    for example in small:
        with suppress(evaluator.NoAnswerError):
            answers.append(evaluator.expected(example))  # which raises another error where a value is not finite
    assert len(answers) > 0.8 * len(small)


def test_open_dimensions_change_between_calls_and_both_shapes_are_valid():
    examples = [
        generate(Draft(recipe, seed, open_dimensions=True)).example
        for recipe in ("Relu", "MaxPool", "Softmax", "spelled_normalisation", "Reshape")
        for seed in range(6)
    ]
    changing = [example for example in examples if len(example.feeds) == 2]
    assert 15 < len(changing) < len(examples)  # a Reshape to fixed sizes allows no other shape
    for example in changing:
        first, second = ([array.shape for array in feed.values()] for feed in example.feeds)
        assert first != second
        assert any(dim.dim_param for dim in example.model.graph.input[0].type.tensor_type.shape.dim)
        for feed in example.feeds:
            evaluator_of(example.model).run(None, feed)


def test_an_argument_is_an_attribute_or_an_input_as_the_opset_has_it():
    def forms(opset):
        nodes = [generate(Draft("Unsqueeze", seed, opset=opset)).example.nodes[-1] for seed in range(5)]
        return {(len(node.input), len(node.attribute)) for node in nodes}

    assert (forms(11), forms(13)) == ({(1, 1)}, {(2, 0)})


def test_a_seed_decides_the_models_and_their_inputs():
    assert drafts(250) == drafts(250) != drafts(250, seed=1)
    for draft in drafts(250)[200:]:
        first, second = generate(draft), generate(draft)
        if first:
            assert first.example.model == second.example.model
            np.testing.assert_equal(first.example.feeds, second.example.feeds)


def test_the_same_draft_at_a_larger_scale_keeps_its_operators():
    pairs = [[generate(Draft("Gemm", seed, scale)) for scale in ("medium", "layer")] for seed in range(8)]
    assert all(large.example.size_bytes > small.example.size_bytes for small, large in pairs)
    assert sum(small.operators == large.operators for small, large in pairs) >= 4


def test_dimensions_often_have_equal_sizes():
    shapes = [generate(Draft("Relu", seed)).example.feeds[0]["x0"].shape for seed in range(300)]
    cubes = [len(set(shape[-3:])) == 1 for shape in shapes if len(shape) >= 3]
    assert 0.05 < sum(cubes) / len(cubes) < 0.3  # under 0.01 if each size were drawn alone


def test_a_size_that_the_type_cannot_hold_gives_another_model_or_none():
    for seed in range(20):
        if test_case := generate(Draft("Range", seed, "layer", dtype="int16")):
            assert test_case.example.feeds[0]["x0"].shape[-1] < 2**15
