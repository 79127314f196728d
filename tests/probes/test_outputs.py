import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from inferdiff.diagnose.reference import cross_check
from inferdiff.probes.outputs import compare as outputs
from inferdiff.probes.outputs import inferences
from inferdiff.records.measurement import InEffect
from inferdiff.records.outputs import CrossCheck, Drawn, Opinion, OutputRun, Tensor
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors
from inferdiff.worker.tensors import store

ALLOWED = tensors.allowance(Tolerance())
RIGHT = np.array([[0, 1, 100], [5, -2, 0]], np.float32)


def changed(at, value):
    array = RIGHT.copy()
    array.flat[at] = value
    return array


@pytest.mark.parametrize(
    ("candidate", "differs"),
    [
        (changed(0, 0.09), None),  # huge against 0, but rounding against 100
        (changed(0, 0.11), "values"),
        (changed(1, np.nan), "finiteness"),
        (changed(1, 1e31), "values"),
        (RIGHT.ravel(), "shape"),
        (RIGHT.astype(np.float64), "dtype"),
    ],
)
def test_an_output_differs_by_the_scale_of_its_tensor(candidate, differs):
    assert tensors.compare({"y": RIGHT}, {"y": candidate}, ALLOWED)[0].differs == differs


@given(
    arrays.arrays(
        arrays.floating_dtypes(sizes=(16, 32)) | arrays.integer_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)
    )
)
def test_any_tensor_agrees_with_itself(array):
    assert tensors.agree(tensors.compare({"y": array}, {"y": array.copy()}, ALLOWED))


def test_outputs_are_matched_by_name_and_come_with_an_engineers_figures():
    before, after = {"logits": RIGHT, "b": np.array([9998])}, {"b": np.array([9999]), "logits": changed(4, 8)}
    a, b = tensors.compare(before, after, ALLOWED)
    assert (a.max_absolute_error, a.max_relative_error, a.top1_agreement) == (10, 0.1, 0.5)
    assert a.cosine_similarity == pytest.approx(0.995, abs=1e-3)
    assert b.detail == "is 9999 in place of 9998"


@pytest.fixture
def stored(tmp_path):
    def run(array, threads=1):
        saved = store({"y": array}, str(tmp_path))
        return OutputRun(threads, saved["file"], [Tensor(**one) for one in saved["tensors"]])

    return run


def behaviour(*runs):
    ran = InEffect(tf32=None, precision="f32")
    return outputs.behaviour(types.SimpleNamespace(runs=runs, passes=[], in_effect=ran), Tolerance())


def test_a_seeded_model_is_compared_call_by_call(stored):
    random = behaviour(stored(RIGHT), stored(-RIGHT))
    assert [one.kind for one in outputs.observations(random)] == ["random_outputs"]
    assert outputs.finding_of(random, random, ALLOWED).verdict == "same"
    assert outputs.finding_of(random, behaviour(stored(RIGHT), stored(RIGHT)), ALLOWED).verdict == "regressed"


@pytest.mark.parametrize(
    ("candidate", "answer", "verdict"),
    [
        (RIGHT * 2, "same", "same"),
        (RIGHT[:1], "same", "same"),
        (RIGHT * 2, "open", "inconclusive"),
        (RIGHT * 2, "differs", "regressed"),
        (changed(0, np.nan), "same", "regressed"),
    ],
)
def test_chance_excuses_values_and_shapes_but_no_nan(stored, candidate, answer, verdict):
    random, checked = behaviour(stored(RIGHT), stored(-RIGHT)), CrossCheck(drawn=[Drawn("", None, 1, "y", answer)])
    assert outputs.finding_of(random, behaviour(stored(candidate)), ALLOWED, checked).verdict == verdict


def test_a_race_with_two_threads_is_not_taken_for_randomness(stored):
    sound = behaviour(stored(RIGHT), stored(RIGHT, 2))
    racing = behaviour(stored(RIGHT), stored(changed(0, 50), 2), stored(changed(1, 50), 2))
    verdicts = [
        outputs.finding_of(*pair, ALLOWED).verdict for pair in ((sound, racing), (racing, sound), (racing, racing))
    ]
    assert verdicts == ["regressed", "improved", "inconclusive"]


def test_a_candidate_is_right_only_if_no_referee_sides_with_the_baseline(stored):
    old, new = stored(RIGHT), stored(-RIGHT)

    def corrected(*answers):
        twins = list(inferences.twins(behaviour(old), behaviour(new)))
        votes, _ = cross_check.weigh([Opinion("r", answer) for answer in answers], twins, ALLOWED)
        return votes[1] and not votes[0]

    assert corrected(new, new) and corrected(stored(RIGHT * 3), new)
    assert not (corrected(new, old) or corrected(None, None) or corrected(old, old))
