import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from inferdiff.diagnose.reference import cross_check
from inferdiff.probes.outputs import compare as outputs
from inferdiff.probes.outputs import inferences
from inferdiff.records.outputs import Opinion, OutputRun, Tensor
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
    a, b = tensors.compare({"a": RIGHT, "b": np.array([9998])}, {"b": np.array([9999]), "a": changed(4, 8)}, ALLOWED)
    assert (a.max_absolute_error, a.max_relative_error, a.top1_agreement) == (10, 0.1, 0.5)
    assert a.cosine_similarity == pytest.approx(0.995, abs=1e-3)
    assert b.differs == "values"


@pytest.fixture
def stored(tmp_path):
    def run(array, threads=1):
        saved = store({"y": array}, str(tmp_path))
        return OutputRun(threads, saved["file"], [Tensor(**one) for one in saved["tensors"]])

    return run


def behaviour(*runs):
    ran = types.SimpleNamespace(tf32=None, precision="f32")
    return outputs.behaviour(types.SimpleNamespace(runs=runs, passes=[], in_effect=ran), Tolerance())


def test_only_the_baselines_own_variation_widens_the_tolerance(stored):
    steady, shaky = behaviour(stored(RIGHT)), behaviour(stored(RIGHT), stored(changed(0, 0.5)))
    assert outputs.finding_of(shaky, behaviour(stored(changed(1, 1.7))), ALLOWED).verdict == "same"
    assert outputs.finding_of(steady, shaky, ALLOWED).verdict == "regressed"


def test_a_random_baseline_is_recognised_but_new_nan_still_counts(stored):
    random = behaviour(stored(RIGHT), stored(-RIGHT))
    assert [one.kind for one in outputs.observations(random)] == ["random_outputs"]
    assert outputs.finding_of(random, behaviour(stored(RIGHT * 2)), ALLOWED).verdict == "inconclusive"
    assert outputs.finding_of(random, behaviour(stored(RIGHT[:1])), ALLOWED).verdict == "inconclusive"
    assert outputs.finding_of(random, behaviour(stored(changed(0, np.nan))), ALLOWED).verdict == "regressed"


def test_a_race_with_two_threads_is_not_taken_for_randomness(stored):
    sound = behaviour(stored(RIGHT), stored(RIGHT, 2))
    racing = behaviour(stored(RIGHT), stored(changed(0, 50), 2), stored(changed(1, 50), 2))
    verdicts = [
        outputs.finding_of(*pair, ALLOWED).verdict for pair in ((sound, racing), (racing, sound), (racing, racing))
    ]
    assert verdicts == ["regressed", "improved", "inconclusive"]


def test_blank_outputs_get_a_warning(stored):
    assert "all zero" in outputs.observations(behaviour(stored(RIGHT * 0)))[0].summary


def test_a_candidate_is_right_only_if_no_referee_sides_with_the_baseline(stored):
    old, new = stored(RIGHT), stored(-RIGHT)

    def corrected(*answers):
        twins = list(inferences.twins(behaviour(old), behaviour(new)))
        votes, _ = cross_check.weigh([Opinion("r", answer) for answer in answers], twins, ALLOWED)
        return votes[1] and not votes[0]

    assert corrected(new, new) and corrected(stored(RIGHT * 3), new)
    assert not (corrected(new, old) or corrected(None, None) or corrected(old, old))
