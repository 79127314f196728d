import tracemalloc

import numpy as np
import pytest

from inferdiff.records.outputs import OutputRun, Tensor
from inferdiff.records.tolerance import OutputRule, Tolerance
from inferdiff.stats import parts, tensors
from inferdiff.stats.noise_floor import NoiseFloor, Sizes
from inferdiff.store.tensors import read_outputs
from inferdiff.worker.tensors import fold, store

RANDOM = np.random.default_rng(0)
BOXES = np.concatenate([RANDOM.uniform(1, 640, (1, 4, 1600)), RANDOM.uniform(0.01, 0.1, (1, 80, 1600))], 1)


def rounded(array, error=1e-5):
    return array * (1 + np.random.default_rng(1).uniform(-error, error, array.shape))


def with_scores_times(factor, rows=slice(4, None)):
    changed = rounded(BOXES, 1e-6)
    changed[:, rows] *= factor
    return changed


def excess(expected, found):
    return parts.excess(expected, found, 1e-3, 1e-5)


@pytest.mark.parametrize(("order", "axis"), [((0, 1, 2), 1), ((0, 2, 1), 2), ((1, 2, 0), 0)])
def test_small_scores_beside_coordinates_have_their_own_scale_on_any_axis(order, axis):
    assert excess(BOXES.transpose(order), rounded(BOXES).transpose(order)) is None
    found = excess(BOXES.transpose(order), with_scores_times(0.95).transpose(order))
    assert found.startswith(f"differs in indices 4 to 83 of axis {axis} by up to 0.005")


def test_one_wrong_row_is_named():
    assert "in index 17 of axis 1" in excess(BOXES, with_scores_times(1.05, 17))


@pytest.mark.parametrize("dead", [2, 60])
@pytest.mark.parametrize("noise", [1e-6, 1e-5, 1e-4])
def test_channels_that_are_nearly_zero_raise_no_alarm(dead, noise):
    before = np.random.default_rng(2).normal(0, 10, (1, 64, 14, 14))
    before[:, :dead] -= before[:, :dead].max((2, 3), keepdims=True) - 1e-3
    after = before + np.random.default_rng(3).uniform(-40, 40, before.shape) * noise
    assert excess(np.maximum(before, 0), np.maximum(after, 0)) is None


def test_logits_near_zero_and_the_tail_of_a_softmax_raise_no_alarm():
    logits = np.random.default_rng(4).normal(0, 6, (1, 1000))
    moved = logits + np.random.default_rng(5).normal(0, 3e-4, logits.shape)
    assert excess(logits, moved) is None
    assert excess(*(np.exp(side) / np.exp(side).sum() for side in (logits, moved))) is None


def test_a_tensor_in_many_blocks_gives_the_same_answer(monkeypatch):
    whole = excess(BOXES, with_scores_times(0.5))
    monkeypatch.setattr(parts, "_BLOCK", 1000)
    assert excess(BOXES, with_scores_times(0.5)) == whole


def test_large_outputs_are_compared_without_a_copy_of_them(tmp_path):
    array = np.ones((16, 1 << 20), np.float32)
    stored = [store({"y": array * factor}, str(tmp_path)) for factor in (1, 2)]
    runs = [OutputRun(1, saved["file"], [Tensor(**saved["tensors"][0])]) for saved in stored]
    tracemalloc.start()
    [found] = tensors.compare(*map(read_outputs, runs), tensors.allowance(Tolerance()))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.differs, found.max_absolute_error) == ("values", 1)
    assert peak_bytes < array.nbytes


def test_a_folded_output_is_small_and_still_shows_a_fault():
    one_value = rounded(BOXES)
    one_value[0, 40, 1000] += 0.5
    folded = fold(BOXES)
    assert folded.size <= 2048
    assert excess(folded, fold(rounded(BOXES))) is None
    assert "indices 4 to 83 of axis 1" in excess(folded, fold(with_scores_times(0.95)))
    assert "index 40 of axis 1" in excess(folded, fold(one_value))


LOGITS = np.float32([[9, 7, 5, 1, 0], [0, 1, 5, 7, 9]])


@pytest.mark.parametrize(
    ("rule", "candidate", "agrees"),
    [
        (OutputRule(rtol=0.1), LOGITS * 1.05, True),
        (OutputRule(atol=0.2), LOGITS + 0.3, False),
        (OutputRule(cosine=0.999), LOGITS * 3, True),
        (OutputRule(cosine=0.999), LOGITS + np.float32([[0] * 5, [2, 0, 0, 0, 0]]), False),
        (OutputRule(cosine=0.999, rtol=0.1), LOGITS * 3, False),
        (OutputRule(top_k=3), LOGITS * 2 + np.float32([0, 0, 0, 0, 3]), True),
        (OutputRule(top_k=3), LOGITS[:, [1, 0, 2, 3, 4]], False),
        (OutputRule(top_k=3), LOGITS * np.nan, False),
        (OutputRule(ignore=True), LOGITS[0], True),
    ],
)
def test_an_output_is_judged_by_its_own_rule(rule, candidate, agrees):
    allowed = tensors.allowance(Tolerance(by_output={"log*": rule}))
    assert tensors.agree(tensors.compare({"logits": LOGITS}, {"logits": candidate}, allowed)) == agrees
    assert not tensors.agree(tensors.compare({"other": LOGITS}, {"other": candidate}, allowed))


def covered(expected, found, moved):
    noise_floor = Sizes(parts.Drift(expected, found), 1e-3, 1e-5)
    noise_floor.add(parts.Drift(expected, moved))
    return noise_floor.covers()


def test_rounding_explains_noise_of_its_own_size_but_no_scaling_and_no_small_part():
    values, first, second = np.random.default_rng(6).normal(size=(3, 32, 384))
    assert covered(values, values + 0.05 * first, values + 0.04 * second)
    assert not covered(values, values + 0.05 * first, values + 0.01 * second)
    assert not covered(values, values * 1.05, values + 0.04 * second)
    assert not covered(BOXES, with_scores_times(0.95), rounded(BOXES))


@pytest.mark.parametrize(("factor", "more"), [(1, ""), (2, ", and differs by up to 2 (100% of its largest value)")])
def test_wrong_values_do_not_hide_behind_a_new_type(factor, more):
    before = np.array([1, 2], np.float32)
    [found] = tensors.compare(
        {"y": before}, {"y": (factor * before).astype(np.float16)}, tensors.allowance(Tolerance())
    )
    assert (found.differs, found.detail) == ("dtype", f"has the type float16 in place of float32{more}")


@pytest.mark.parametrize("mask", [-1e3, -1e4, -1e9, np.finfo(np.float32).min])
@pytest.mark.parametrize("stored", [np.asarray, fold])
def test_a_mask_sets_no_scale_for_the_other_logits(mask, stored):
    logits = np.random.default_rng(7).normal(0, 3, (4, 1000)).astype(np.float32)
    right, wrong, close = (
        np.where(np.arange(1000) == 5, np.float32(mask), logits * gain) for gain in (1, 1.02, 1.0001)
    )
    assert "differs" in excess(stored(right), stored(wrong))
    assert excess(stored(right), stored(close)) is None
    assert "differs" in excess(stored(right), stored(logits))


def test_a_mask_does_not_satisfy_a_cosine_rule():
    allowed = tensors.allowance(Tolerance(by_output={"y": OutputRule(cosine=0.999, rtol=0.1)}))
    [found] = tensors.compare({"y": np.float32([1, 2, -1e9])}, {"y": np.float32([-1, -2, -1e9])}, allowed)
    assert found.detail == "misses its cosine rule: the similarity is -1, below 0.999"


@pytest.mark.parametrize("rule", [OutputRule(), OutputRule(atol=0.5)])
def test_ids_above_what_a_float_can_count_are_compared_exactly(rule):
    ids, allowed = np.array([7, 2**60]), tensors.allowance(Tolerance(by_output={"y": rule}))
    [found] = tensors.compare({"y": ids}, {"y": ids + np.array([0, 1])}, allowed)
    assert (found.differs, found.max_absolute_error) == ("values", 1)


def test_top_1_agreement_is_given_for_scores_alone():
    shares = np.float32([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]])
    outputs = {"softmax_0": shares, "logits": LOGITS, "embedding": LOGITS, "class_ids": np.array([[1, 2]])}
    found = tensors.compare(outputs, outputs, tensors.allowance(Tolerance()))
    assert [one.top1_agreement for one in found] == [1, 1, None, None]


def test_the_relative_error_is_that_of_the_scores_where_they_are_small():
    [found] = tensors.compare({"y": BOXES}, {"y": with_scores_times(0)}, tensors.allowance(Tolerance()))
    assert found.max_relative_error < 0.001 and found.relative_error == pytest.approx(1)


def rounding_explains(expected, found, *movements):
    noise_floor = NoiseFloor(expected, found, 0, 0, parts.must_be_equal(expected), is_random=False)
    for moved in movements * 8:
        noise_floor.add(expected, moved, is_slight=True)
    return noise_floor.covers()


def test_a_near_tie_between_ids_excuses_only_itself():
    ids = np.random.default_rng(8).permutation(2000)[:300] + 1
    swapped, wrong = ids.copy(), ids.copy()
    swapped[[100, 101]], wrong[100] = ids[[101, 100]], 0
    assert rounding_explains(ids, swapped, swapped)
    assert not rounding_explains(ids, np.concatenate([ids[2::-1], swapped[3:]]), swapped)
    assert not rounding_explains(ids, wrong, swapped)


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.float32])
def test_near_ties_in_a_mask_excuse_no_block_of_wrong_classes(dtype):
    classes = np.random.default_rng(9).integers(1, 20, (64, 64)).astype(dtype)
    ties = np.where(np.random.default_rng(10).random((64, 64)) < 0.02, 20 - classes, classes)
    block = ties.copy()
    block[:6, :6] = 20 - classes[:6, :6]
    assert rounding_explains(classes, ties, ties) and not rounding_explains(classes, block, ties)


def test_another_length_is_rounding_only_if_the_baselines_own_moves_as_much():
    sound = np.random.default_rng(11).normal(size=(1, 12200))
    assert rounding_explains(sound[:, :9900], sound[:, :6000], sound[:, :5800], sound)
    assert not rounding_explains(sound[:, :9900], sound[:, :6000], sound[:, :9800])
    assert not rounding_explains(sound[:, :9900], 1.2 * sound[:, :6000], sound[:, :5800], sound)
    assert not rounding_explains(sound[:, :9900], sound[:, :6000].T, sound[:, :5800], sound)


def test_at_a_near_tie_an_id_may_become_only_what_the_baseline_gives_there():
    labels = np.random.default_rng(12).integers(1, 80, (8, 300))
    moved = np.roll(labels, 1)
    assert rounding_explains(labels, moved, moved) and not rounding_explains(labels, 0 * labels, moved)
    assert not rounding_explains(np.array([3]), np.array([-12345]), np.array([4]))


def test_a_checksum_that_near_ties_move_excuses_no_other_ids():
    classes = np.random.default_rng(13).integers(0, 20, (300, 300))
    ties = [np.where(np.random.default_rng(seed).random(classes.shape) < 1e-4, 0, classes) for seed in range(9)]
    noise_floors = [NoiseFloor(fold(classes), fold(found), 0, 0, True, False) for found in (ties[0], 0 * classes + 7)]
    for noise_floor in noise_floors:
        for moved in ties[1:]:
            noise_floor.add(fold(classes), fold(moved), is_slight=True)
    assert [noise_floor.covers() for noise_floor in noise_floors] == [True, False]


def test_an_outline_tells_a_constant_from_a_sound_and_rising_ids_from_falling_ones():
    sound, ids = np.random.default_rng(14).normal(size=9000), np.arange(9000)
    assert not rounding_explains(sound, np.full(8000, -1.0), sound[:7000])
    assert rounding_explains(ids, ids[:-1], ids[1:]) and not rounding_explains(ids, ids[-2::-1], ids[1:])


def test_masks_that_change_a_little_hide_no_error_from_a_limit():
    logits = np.float32([1, 2, 3, -1e9])
    [found] = tensors.compare(
        {"y": logits}, {"y": logits * np.float32([0, 0, 0, 1.01])}, tensors.allowance(Tolerance())
    )
    assert found.relative_error == 1
