"""How large a change must be to count."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct, field

from inferdiff.records.settings import Count, NotNegative, Share, doc


class OutputTolerance(Struct):
    rtol: Annotated[NotNegative, doc("Allowed error, as a share of the baseline's largest value in that part.")] = 1e-3
    atol: Annotated[NotNegative, doc("An absolute error that is allowed on top of that.")] = 1e-5


class LowPrecisionTolerance(Struct):
    rtol: Annotated[NotNegative, doc("Replaces `outputs.rtol` for float16, bfloat16 and TF32, if larger.")] = 1e-2
    atol: Annotated[NotNegative, doc("The same for `outputs.atol`.")] = 1e-3


class OutputRule(Struct, omit_defaults=True):
    """How one output is judged. `cosine` and `top_k` replace the check of each value, unless `rtol` or `atol` is
    given with them. The word `ignore` alone stands for `{ignore: true}`."""

    flag: ClassVar[str] = "ignore"
    rtol: Annotated[NotNegative | None, doc("Replaces `outputs.rtol`, at any precision.")] = None
    atol: Annotated[NotNegative | None, doc("Replaces `outputs.atol`, at any precision.")] = None
    cosine: Annotated[
        Annotated[float, Meta(ge=-1, le=1)] | None,
        doc("The least cosine similarity of each vector along the last axis."),
    ] = None
    top_k: Annotated[
        Count | None, doc("The k largest values along the last axis must be at the same places, in the same order.")
    ] = None
    ignore: Annotated[bool, doc("The output is not compared.")] = False


class Tolerance(Struct):
    latency: Annotated[Share, doc("Steady latency, as a share: 0.05 is 5%.")] = 0.05
    latency_p99: Annotated[Share, doc("The latency that one inference in a hundred exceeds.")] = 0.5
    cpu_time: Annotated[Share, doc("CPU time per inference, over all threads.")] = 0.1
    throughput: Annotated[Share, doc("The time that each call takes of the machine, under `concurrency`.")] = 0.1
    startup: Annotated[Share, doc("Load time and first inference.")] = 0.25
    startup_floor_s: Annotated[NotNegative, doc("A smaller change in those two is no finding.")] = 0.01
    memory: Annotated[Share, doc("Peak memory and GPU memory.")] = 0.05
    memory_floor_mb: Annotated[NotNegative, doc("A smaller change in those two is no finding, in MiB.")] = 16.0
    outputs: OutputTolerance = field(default_factory=OutputTolerance)
    low_precision_outputs: LowPrecisionTolerance = field(default_factory=LowPrecisionTolerance)
    by_output: Annotated[dict[str, OutputRule], doc("Rules for single outputs, by name or glob.")] = {}
