import numpy as np
import pytest

from inferdiff.diagnose.reference.evaluator import evaluator_of
from inferdiff.hunt import siblings
from inferdiff.hunt.generator.generate import Draft, generate


@pytest.mark.parametrize(("operator", "sibling"), [("ReduceSum", "ReduceMax"), ("ReduceMax", "ReduceSum")])
def test_a_sibling_keeps_the_axes_where_one_has_an_attribute_and_the_other_an_input(operator, sibling):
    compared = 0
    for seed in range(8):
        test_case = generate(Draft(operator, seed, opset=13))
        for other in siblings.of(test_case):
            if other.operators == [sibling]:
                examples = test_case.example, other.example
                first, second = (evaluator_of(example.model).run(None, example.feeds[0])[0] for example in examples)
                assert np.shape(first) == np.shape(second)
                compared += any(len(example.nodes[-1].input) == 2 for example in examples)
    assert compared >= 4


def test_functions_of_one_value_are_no_family():
    assert list(siblings.of(generate(Draft("Relu", 0)))) == []
