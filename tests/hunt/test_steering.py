from collections import Counter

import msgspec
import pytest

from inferdiff.errors import UserError
from inferdiff.hunt import operators, steering
from inferdiff.hunt.generator.generate import RECIPES, Draft
from inferdiff.records.hunt import Searched

ALIKE = ["Abs", "Neg", "Elu"]


def chooser(recipes, state=None):
    return steering.Steering(recipes, recipes, "0", state or Searched(framework="any", target="cpu"))


def follow(chosen, numbers, loads=lambda draft: True):
    drafts = []
    for number in numbers:
        drafts.append(chosen.draft(number))
        chosen.record(drafts[-1], loads(drafts[-1]), known=False)
    return drafts


def test_every_operator_comes_first():
    first = follow(chooser(list(RECIPES)), range(len(operators.generated())))
    assert sorted(draft.recipe for draft in first) == operators.generated()


def test_it_turns_away_from_an_operator_and_an_opset_that_never_load():
    drafts = follow(chooser(ALIKE), range(900), lambda draft: draft.recipe != "Neg" and draft.opset != 13)
    counts = Counter(draft.recipe for draft in drafts)
    assert counts["Neg"] < counts["Abs"] / 5
    assert sum(draft.opset == 13 for draft in drafts) < sum(draft.opset == 12 for draft in drafts)


def test_it_goes_where_a_difference_showed():
    chosen = chooser(ALIKE)
    chosen.reward(Draft("Elu", 0), ["Elu"])
    counts = Counter(draft.recipe for draft in follow(chosen, range(600)) if draft.scale not in steering.TIMED)
    assert counts["Elu"] > 1.7 * counts["Abs"]


def test_operators_that_went_wrong_together_are_chained_again():
    chosen = chooser(ALIKE)
    chosen.revisit(["Pad", "MaxPool"])
    assert sum((draft.recipe, *draft.followers) == ("Pad", "MaxPool") for draft in follow(chosen, range(99))) > 5


def test_a_stored_state_goes_on_with_the_same_drafts():
    state = Searched(framework="any", target="cpu")
    before = follow(chooser(ALIKE, state), range(50))
    restored = msgspec.json.decode(msgspec.json.encode(state), type=Searched)
    assert before + follow(chooser(ALIKE, restored), range(50, 99)) == follow(chooser(ALIKE), range(99))


@pytest.mark.parametrize("count", [1, 2, 8])
def test_the_shards_share_out_every_recipe_once_and_keep_a_family_together(count):
    shares = [steering.share_out([], index, count) for index in range(count)]
    assert sorted(name for share in shares for name in share) == sorted(RECIPES)
    assert any({"ReduceMean", "ReduceSum", "ReduceProd"} <= set(share) for share in shares)


def test_an_operators_name_may_be_typed_in_any_case():
    assert operators.resolve(["conv", "REDUCEMEAN"]) == ["Conv", "ReduceMean"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("Convv", "--operators: ONNX has no operator `Convv`. Did you mean `Conv`?"), ("RandomNormal", "generates no")],
)
def test_an_operator_that_cannot_be_tried_is_refused(name, message):
    with pytest.raises(UserError, match=message):
        operators.resolve([name], "--operators")
