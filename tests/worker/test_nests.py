from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

from inferdiff.worker import nests
from inferdiff.worker.adapter import ProgramError


@dataclass
class Hit:
    box: tuple
    label: str


def plain(result):
    return {name: array.tolist() for name, array in nests.arrays(result).items()}


def test_each_part_is_named_by_its_path():
    result = {"hits": [Hit((1, 2.5), "cat")], "two words": namedtuple("Pair", "a")(np.eye(1))}
    assert plain(result) == {
        "result (keys)": "hits, two words",
        "hits (length)": 1,
        "hits[0] (keys)": "box, label",
        "hits[0].box": [1, 2.5],
        "hits[0].label": "cat",
        "result['two words'] (keys)": "a",
        "result['two words'].a": [[1]],
    }


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"a": None}),
        ([], [[]]),
        ([[1], [2, 3]], [[1, 2], [3]]),
        (1j, 0j),
        (2**70, 2**70 + 1),
        (b"a", b"b"),
        (None, 0),
    ],
)
def test_results_that_differ_stay_apart(one, other):
    assert plain(one) != plain(other)


def test_ids_are_kept_apart_from_the_scores_beside_them():
    assert plain([(481516, 0.5), (230042, 0)]) == {
        "result (integers)": [[481516, 0], [230042, 0]],
        "result": [[0, 0.5], [0, 0]],
    }


def test_the_order_of_a_set_or_a_dict_is_no_change():
    assert plain({"a": {"x", "y"}, "b": 1}) == plain({"b": 1, "a": {"y", "x"}})


def test_a_result_that_holds_itself_is_refused():
    result = {}
    result["again"] = result
    with pytest.raises(ProgramError, match="holds itself"):
        nests.arrays(result)
