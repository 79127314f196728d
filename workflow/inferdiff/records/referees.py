"""What the follow-up task on differing outputs measured."""

from inferdiff.records.explanation import Explanation, Opinion


class Refereed(Explanation, kw_only=True):
    opinions: list[Opinion] = []
