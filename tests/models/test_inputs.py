import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff.config.schema import InputEntry
from inferdiff.errors import UserError
from inferdiff.models import input_files, inputs, prepare
from inferdiff.records.model import Declared, Input
from inferdiff.worker import tensors

TOKENS = [
    Declared("input_ids", "int64", ["batch", "sequence"], table_rows=500),
    Declared("attention_mask", "int64", ["batch", "sequence"]),
    Declared("token_type_ids", "int64", ["batch", "sequence"], table_rows=2),
    Declared("input_lengths", "int64", ["batch"]),
]


def settle(declared, **entries):
    return inputs.settle(declared, entries, "test", fixed=True)


def test_token_ids_masks_and_lengths_get_valid_values_and_show_the_guess():
    ids, mask, kinds, lengths = settle(TOKENS)
    assert (ids.shape, ids.guessed) == ([1, 32], ["batch = 1", "sequence = 32"])
    assert [one.range for one in (ids, mask, kinds, lengths)] == [[0, 500], [1, 1], [0, 0], [32, 32]]


def test_a_symbol_given_for_one_input_holds_for_the_others():
    assert [one.shape for one in settle(TOKENS, attention_mask=InputEntry(shape=[2, 7]))] == [[2, 7]] * 3 + [[2]]


def test_a_dimension_that_cannot_be_guessed_is_asked_for_with_the_line_to_add():
    with pytest.raises(UserError, match=r"Add `inputs: {audio: {shape: \[1, SIZE\]}}`.*--shape audio=1,SIZE"):
        settle([Declared("audio", "float32", ["batch", "samples"])])


@given(st.sampled_from(["float32", "float16", "int64", "uint8", "bool"]), st.lists(st.integers(1, 4), max_size=4))
def test_generated_values_have_their_type_shape_and_range_and_repeat(dtype, shape):
    one = Input("x", dtype, shape, range=[0, 2])
    array = prepare.generate(one, 0)
    assert (array.dtype.name, list(array.shape)) == (dtype, shape)
    assert 0 <= array.min() <= array.max() <= 2
    assert np.array_equal(array, prepare.generate(one, 0))


def test_an_image_is_resized_ordered_centred_and_scaled(here):
    PIL.Image.new("RGB", (9, 5), (10, 20, 30)).save("a.png")
    entry = InputEntry(file="a.png", size=[4, 2], scale=0.5, mean=[2, 4, 6], channels="bgr")
    array = input_files.read(settle([Declared("x", "float32", ["n", 3, "h", "w"])], x=entry)[0])
    assert array.shape == (1, 3, 2, 4)
    assert array[0, :, 0, 0].tolist() == [14, 8, 2]
    last = settle([Declared("x", "uint8", [1, 6, 6, 3])], x=InputEntry(file="a.png"))[0]
    assert input_files.read(last)[0, 0, 0].tolist() == [10, 20, 30]


def test_one_npz_feeds_each_input_by_name(here):
    np.savez("all.npz", a=np.ones((1, 2)), b=np.arange(3))
    settled = settle(
        [Declared("b", "int32", [3]), Declared("a", "float32", [1, 2])], **{"*": InputEntry(file="all.npz")}
    )
    assert [(array.dtype.name, array.tolist()) for array in map(input_files.read, settled)] == [
        ("int32", [0, 1, 2]),
        ("float32", [[1, 1]]),
    ]


def test_a_batch_repeats_the_stored_rows(here):
    np.save("rows.npy", np.array([[1, 2], [3, 4]], np.float32))
    assert tensors.read("rows.npy", 3).tolist() == [[1, 2], [3, 4], [1, 2]]
