"""What the outputs probe stores."""

from inferdiff.records.measurement import Measurement
from inferdiff.records.outputs import OutputRun, Pass


class Outputs(Measurement, kw_only=True):
    runs: list[OutputRun] = []  # of the first inference
    passes: list[Pass] = []  # none for a model that repeats one inference
