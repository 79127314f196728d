"""What a timing session measured."""

from typing import Literal

from msgspec import Struct

from inferdiff.files import FORMAT
from inferdiff.records.measurement import Measurement


class Process(Struct):
    """One start of Python in one round. On the CPU, its times leave out what it waited for a core."""

    load_s: float
    first_inference_s: float
    warm_up_s: list[float] = []
    turns_s: list[list[float]] = []  # turn n of each version lies in the round's cycle n
    steady_from: int = 0  # the first turn after warm-up
    cpu_s: float = 0  # during the turns
    major_faults: int = 0
    fresh: bool = True  # nothing else of ours ran beside its load and first inference, so they count
    mixed: bool = False  # its inferences have different inputs; those of one cycle have the same in each version
    covered: float = 1  # the share of the workload's samples and steps that it ran
    queued_s: float = 0  # what was left out of the turns
    excused_s: float = 0  # the part of that which it slept while a thread of its own waited for a core
    pace: float | None = None  # its time by the slices and its usual wait, over that in the turns


Round = dict[str, Process]  # by label


class Alternation(Struct, kw_only=True):
    """The record of a task in which several versions take turns."""

    format: int = FORMAT
    versions: dict[str, Measurement]  # by label
    finished_for: str | None = None  # the hash of the budget, tolerance and comparisons that it last stopped at


class Timing(Alternation, kw_only=True):
    schedule: Literal["inferences", "processes"]  # what alternates
    rounds: list[Round]
    budget_s: float
    wall_s: float
    warnings: list[str]
    pause_s: float = 0
    sampling_s: float = 0  # the part of `wall_s` that went into turns and slices
    round_s: float = 0  # what the last round took for each version in it
    clocks_mhz: list[int] = []  # the GPU's, after each round
