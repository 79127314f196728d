"""What the follow-up task on differing outputs found."""

from inferdiff.records.explanation import Explanation
from inferdiff.records.outputs import Rounding


class CrossCheck(Explanation, kw_only=True):
    rounding: list[Rounding] = []
    left_out: list[str] = []  # samples or shapes at which the baseline is no measure of the candidate
    corrected: bool = False  # the referees side with the candidate
    no_further: bool = False  # a variant is as close to its model as it was
    notes: list[str] = []  # `{baseline}` and `{candidate}` stand for the versions' names
