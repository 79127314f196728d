"""How large a change must be to count."""

from typing import Annotated

from msgspec import Struct, field

from inferdiff.records.settings import NotNegative, Share, doc


class OutputTolerance(Struct):
    rtol: Annotated[NotNegative, doc("Share of the baseline's largest value.")] = 1e-3
    atol: Annotated[NotNegative, doc("Added to it.")] = 1e-5


class LowPrecisionTolerance(Struct):
    rtol: Annotated[NotNegative, doc("Replaces `outputs.rtol` for float16, bfloat16 and TF32, if larger.")] = 1e-2
    atol: Annotated[NotNegative, doc("The same for `outputs.atol`.")] = 1e-3


class Tolerance(Struct):
    latency: Annotated[Share, doc("Steady latency, as a share: 0.05 is 5%.")] = 0.05
    latency_p99: Annotated[Share, doc("The latency that one inference in a hundred exceeds.")] = 0.5
    cpu_time: Annotated[Share, doc("CPU time for each inference, over all threads.")] = 0.1
    startup: Annotated[Share, doc("Load time and first inference.")] = 0.25
    startup_floor_s: Annotated[NotNegative, doc("A smaller change in those two is no finding.")] = 0.01
    memory: Annotated[Share, doc("Peak memory and GPU memory.")] = 0.05
    memory_floor_mb: Annotated[NotNegative, doc("A smaller change in those two is no finding, in MiB.")] = 16.0
    outputs: OutputTolerance = field(default_factory=OutputTolerance)
    low_precision_outputs: LowPrecisionTolerance = field(default_factory=LowPrecisionTolerance)
