from inferdiff.diagnose.reduce.faults import says_the_same
from inferdiff.diagnose.workarounds.passes import to_blame

NAMES = ["Fold", "Fuse", "Layout", "Prepare"]


def others(name):
    """Fuse applies only after Prepare has."""
    return [other for other in NAMES if other != name and (name, other) != ("Prepare", "Fuse")]


def test_the_pass_that_does_the_harm_is_named_and_not_the_one_that_prepares_for_it():
    assert to_blame(NAMES, lambda off: bool({"Fuse", "Prepare"} & set(off)), others) == ["Fuse"]


def test_two_passes_are_named_where_neither_is_enough():
    assert to_blame(NAMES, lambda off: {"Fold", "Layout"} <= set(off), others) == ["Fold", "Layout"]


def test_no_pass_is_blamed_for_a_fault_that_stays():
    assert to_blame(NAMES, lambda off: False, others) == []


def test_an_error_is_the_same_with_other_names_and_sizes_but_not_with_another_cause():
    error = "Fail: Node (/block_3/MatMul) Op (Gemm) [ShapeInferenceError] First input of size 384 does not have rank 2"
    assert says_the_same(error, error.replace("/block_3/MatMul", "t").replace("384", "1"))
    assert not says_the_same(error, "Fail: Node (t) Op (Gemm) [ShapeInferenceError] Incompatible dimensions")
