"""What the concurrency probe stores."""

from msgspec import Struct

from inferdiff.records.timing import Alternation, Process


class Served(Struct):
    """One start of Python in one round."""

    process: Process  # each of its turns is a burst, with the time of each call
    wall_s: list[float] = []  # of each burst
    wrong: int = 0  # answers that were not those of a lone caller
    example: str | None = None

    @property
    def calls(self) -> int:
        return sum(map(len, self.process.turns_s))


class Concurrency(Alternation, kw_only=True):
    callers: int
    rounds: list[dict[str, Served]] = []  # by label
    budget_s: float = 0
    warnings: list[str] = []
