import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff.config.schema import InputEntry
from inferdiff.errors import UserError
from inferdiff.records.model import Declared, Input
from inferdiff.worker import tensors
from inferdiff.workloads import input_files, inputs, workload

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
    array = workload.generate(one, 0)
    assert (array.dtype.name, list(array.shape)) == (dtype, shape)
    assert 0 <= array.min() <= array.max() <= 2
    assert np.array_equal(array, workload.generate(one, 0))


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


GREY = [Declared("x", "float32", [1, 1, 1, 3])]


@pytest.mark.parametrize(
    ("pixels", "file", "entry", "expected"),
    [
        (np.uint16([[0, 32768, 65535]]), "a.png", {}, [0, 0.5, 1]),
        (np.uint16([[0, 32768, 65535]]), "a.tif", {}, [0, 0.5, 1]),
        (np.uint16([[0, 500, 4000]]), "a.png", {"scale": 0.001}, [0, 0.5, 4]),
        (np.float32([[-1, 0.25, 700]]), "a.tif", {}, [-1, 0.25, 700]),
    ],
)
def test_an_image_of_16_bits_or_of_floats_keeps_its_values(here, pixels, file, entry, expected):
    PIL.Image.fromarray(pixels).save(file)
    [settled] = settle(GREY, x=InputEntry(file=file, **entry))
    assert input_files.read(settled).ravel() == pytest.approx(expected, abs=1e-4)


def test_an_image_whose_white_is_unknown_is_refused(here):
    PIL.Image.fromarray(np.float32([[0, 0.5, 1]])).save("a.tif")
    [settled] = settle([Declared("x", "uint8", [1, 1, 1, 3])], x=InputEntry(file="a.tif"))
    with pytest.raises(UserError, match="its white is not known"):
        input_files.read(settled)


@pytest.mark.parametrize("content", ["red\nblé\n", "\ufeffred\r\nblé\r\n\r\n", "red \rblé "])
def test_a_text_file_gives_a_string_for_each_line(here, content):
    (here / "a.txt").write_bytes(content.encode())
    [settled] = settle([Declared("word", "str", ["", 1])], word=InputEntry(file="a.txt"))
    assert input_files.read(settled).tolist() == [["red"], ["blé"]]


def test_a_name_wins_over_a_glob():
    declared = [Declared(name, "float32", ["n"]) for name in ("past.0", "past.1", "x[0]")]
    entries = {"past.1": InputEntry(shape=[2]), "past.*": InputEntry(shape=[5]), "x[0]": InputEntry(shape=[3])}
    assert [input_.shape for input_ in settle(declared, **entries)] == [[5], [2], [3]]


def test_a_size_that_the_file_does_not_declare_is_tried_when_the_user_names_it():
    declared = [Declared("x", "float32", [1, 3, 640, 640])]
    assert settle(declared, x=InputEntry(shape=[1, 3, 320, 320]))[0].shape == [1, 3, 320, 320]


def test_a_max_shape_holds_for_every_input_with_that_dimension():
    ids, mask, *_ = settle(TOKENS, input_ids=InputEntry(shape=[1, 8], max_shape=[1, 64], step=8))
    assert (mask.shape, mask.max_shape, mask.step) == (ids.shape, ids.max_shape, 8)


def test_a_model_with_its_channels_last_takes_a_file_with_them_first(here):
    array = np.arange(48, dtype=np.float32).reshape(1, 3, 4, 4)
    np.save("a.npy", array)
    entries = {"x": InputEntry(file="a.npy")}
    [settled] = inputs.settle([Declared("x", "float32", [1, 4, 4, 3])], entries, "test", False, either_layout=True)
    assert np.array_equal(input_files.read(settled), array.transpose(0, 2, 3, 1))
