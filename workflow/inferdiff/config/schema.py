"""The one schema of the config. `config/README.md` is generated from it."""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from msgspec import Meta, Struct, field

from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.records.hunt import Hunt
from inferdiff.records.names import Options, SwitchValue, Target
from inferdiff.records.settings import Count, Dimension, Limits, NotNegative, Positive, doc
from inferdiff.records.tolerance import Tolerance

if TYPE_CHECKING:
    FrameworkName = str
else:
    FrameworkName = Literal[tuple(FRAMEWORKS)]
# Which probes and aspects there are is told to `config.load`, since each probe declares its own.
Probe = Annotated[str, Meta(extra={"one_of": "probes"})]
Aspect = Annotated[str, Meta(extra={"one_of": "aspects"})]
Threads = Annotated[int, Meta(ge=1, le=1024)]
ThreadCounts = Annotated[Threads, Meta(extra={"or_list": True})]  # Loading makes one model of each in a list.
Builtin = Literal["yolov3", "prelu", "prelu_flat", "reducemean", "classifier"]
Dtype = Literal[
    "float32", "float16", "float64", "int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8", "bool",
    "str",
]  # fmt: skip


class VersionEntry(Struct):
    """A release such as `4.7`, which is the newest 4.7.x until its lock freezes it, or `latest`, or a map."""

    shorthand: ClassVar[str] = "version"
    name: Annotated[str, doc("The name in the report. By default, the version.")] = ""
    version: Annotated[str | None, doc("A published release.")] = None
    python: Annotated[str | None, doc("A Python of yours with the framework. It is never written to.")] = None
    file: Annotated[str | None, doc("A conda environment file of yours.")] = None
    requirements: Annotated[
        str | None, doc("A whole `requirements.txt`, `uv.lock`, `pylock.toml` or `poetry.lock`, taken as it is.")
    ] = None
    index: Annotated[str | None, doc("A package index of its own for `version`. Pre-releases count there.")] = None
    wheel: Annotated[str | None, doc("The path of a wheel of the framework, such as a patched build.")] = None
    source: Annotated[str | None, doc("OpenCV: a source folder or a git URL to build.")] = None
    ref: Annotated[str | None, doc("The branch, tag or commit of `source`. Without it a folder is built as it is.")] = (
        None
    )
    contrib: Annotated[str | None, doc("`opencv_contrib`, which CUDA needs. By default, beside `source`.")] = None
    cuda: Annotated[bool, doc("OpenCV: build `version` or `source` with CUDA.")] = False
    env: Annotated[dict[str, str], doc("Environment variables for the probes.")] = {}
    switches: Annotated[dict[str, SwitchValue], doc("Settings of the framework: see Switches.")] = {}
    options: Annotated[Options, doc("Laid over the model's and the run's `options`.")] = {}


class InputEntry(Struct):
    """One input. What is left out is read from the model. A list alone is its `shape`."""

    shorthand: ClassVar[str] = "shape"
    shape: Annotated[list[Dimension] | None, doc("Its dimensions.")] = None
    dtype: Annotated[Dtype | None, doc("Its type, for formats that don't declare one.")] = None
    range: Annotated[list[float] | None, doc("`[low, high)` of generated values. Floats default to `[0, 1]`.")] = None
    value: Annotated[str | None, doc("One number or string that fills the input, such as a sample rate.")] = None
    file: Annotated[
        str | None,
        doc("A `.npy`, an `.npz` with an array of the input's name, an image, or a `.txt` with a string on each line."),
    ] = None
    size: Annotated[list[Count] | None, doc("Image: `[width, height]`. By default, from the shape.")] = None
    scale: Annotated[float | None, doc("Image: values are (pixel − mean) × scale. By default 1/255 for floats.")] = None
    mean: Annotated[list[float] | None, doc("Image: one number, or one for each channel.")] = None
    channels: Annotated[Literal["rgb", "bgr"], doc("Image: the channel order.")] = "rgb"
    max_shape: Annotated[
        list[Dimension] | None, doc("Outputs, peak memory and leaks are measured on shapes from `shape` to this.")
    ] = None
    step: Annotated[Count, doc("Sizes between `shape` and `max_shape` are this far apart.")] = 1


class Timing(Struct):
    budget_s: Annotated[Positive, doc("The longest that one model is timed. It stops sooner once it is sure.")] = 60.0
    pause_s: Annotated[NotNegative, doc("A pause between calls, so that `cpu_time` counts what idle threads burn.")] = (
        0.0
    )


class ModelEntry(Struct):
    """A path, or a map."""

    shorthand: ClassVar[str] = "path"
    builtin: Annotated[Builtin | None, doc("A model that inferdiff generates.")] = None
    path: Annotated[
        str | None,
        doc(
            "`.onnx`, `.ort`, `.cfg`, `.xml`, `.prototxt`, `.pb`, `.tflite`, `hf://owner/repo[@revision]/path`, "
            "a function as `FILE.py:NAME`, or a script as `FILE.py`."
        ),
    ] = None
    weights: Annotated[str | None, doc("The second file of Darknet, IR or Caffe. By default, beside `path`.")] = None
    inputs: Annotated[dict[str, InputEntry], doc("Inputs by name or glob. A name wins over a glob.")] = {}
    samples: Annotated[
        list[str],
        Meta(extra={"not_empty": "Name a folder, a glob or a file. To run on generated inputs, remove the key."}),
        doc(
            "Folders, globs or files of `.npz`, `.npy`, images or `.txt`. Each file is one inference. "
            "A function also takes `.jsonl`, `.csv` and any other file, and gets each line or record by itself."
        ),
    ] = []
    requirements: Annotated[
        list[str],
        doc("The other packages that it needs: requirements, project folders, or requirements and lock files."),
    ] = []
    concurrency: Annotated[Threads | None, doc("Replaces `concurrency` for this model.")] = None
    carry: Annotated[
        dict[str, str], doc("Inputs that take an output of the step before, as in `{past.*: present.*}`.")
    ] = {}
    steps: Annotated[Count | None, doc("Inferences for each sample, before the state is reset.")] = None
    tolerance: Annotated[
        Tolerance | None, doc("Any keys of `tolerance`, for this model. The others stay as the run has them.")
    ] = None
    frameworks: Annotated[list[FrameworkName] | None, doc("By default, each one that reads the format.")] = None
    targets: Annotated[list[Target] | None, doc("Replaces `targets` for this model.")] = None
    probes: Annotated[list[Probe] | None, doc("Replaces `probes` for this model.")] = None
    timing: Annotated[
        Timing | None,
        doc("Replaces `timing` for this model."),
    ] = None
    threads: Annotated[ThreadCounts | None, doc("Replaces `threads` for this model.")] = None
    batches: Annotated[list[Count], doc("Sizes of the inputs' first dimension to sweep.")] = []
    options: Annotated[dict[FrameworkName, Options], doc("Laid over the run's `options` for this model.")] = {}
    variant_of: Annotated[
        str | None,
        doc("The model that this is a variant of. It takes that one's `inputs`, `samples`, `carry` and `steps`."),
    ] = None


class Leak(Struct):
    budget_s: Annotated[Positive, doc("The longest that one leak probe runs. It stops sooner when memory is flat.")] = (
        20.0
    )


class Cuda(Struct):
    arch: Annotated[
        str | None,
        doc("The compute capability that OpenCV is built for, such as `8.6`. By default, the GPU's."),
    ] = None
    prepare: Annotated[
        Literal["auto", "always"], doc("`always` builds and probes CUDA environments where no GPU is seen.")
    ] = "auto"
    toolkit: Annotated[str | None, doc("Your own CUDA toolkit, with cuDNN, for building OpenCV.")] = None


class Slurm(Struct):
    account: Annotated[str | None, doc("The account to charge.")] = None
    cpu_partition: Annotated[str | None, doc("For CPU jobs. By default, the cluster's default.")] = None
    gpu_partition: Annotated[str | None, doc("For CUDA jobs.")] = None
    gpu_model: Annotated[str | None, doc("The GPU type, as in `--gpus=a100:1`.")] = None
    exclusive: Annotated[bool, doc("CPU timing gets a node to itself.")] = True


class Acceptance(Struct):
    """A known regression. It stays in the report, and no longer fails the run."""

    model: Annotated[str, doc("The model's name.")]
    aspect: Annotated[Aspect, doc("What regressed.")]
    reason: Annotated[str, doc("Why that is acceptable.")]
    up_to: Annotated[
        Positive | None,
        doc(
            "The largest ratio accepted; for `max_batch` and `throughput` the smallest, "
            "and for `outputs` the largest relative error. By default, any."
        ),
    ] = None
    framework: Annotated[FrameworkName | None, doc("By default, any.")] = None
    target: Annotated[Target | None, doc("By default, any.")] = None
    version: Annotated[str | None, doc("The version that regressed, by its name or its release. By default, any.")] = (
        None
    )
    machine: Annotated[
        str | None,
        doc("For `merge` alone: accepts that this machine's outputs differ from the others', and nothing else."),
    ] = None


class Config(Struct):
    frameworks: Annotated[
        dict[FrameworkName, list[VersionEntry]],
        doc("Each framework's versions, oldest first. The first is the baseline."),
    ] = {}
    models: Annotated[dict[str, ModelEntry], doc("Models by name.")] = {}
    targets: Annotated[list[Target] | None, doc("By default `cpu`, and `cuda` where there is a GPU.")] = None
    threads: Annotated[ThreadCounts, doc("Threads per inference. A list such as `[1, 4]` measures and ranks each.")] = 1
    concurrency: Annotated[
        Threads | None, doc("Also measures `throughput`, with so many callers that share one loaded model.")
    ] = None
    seed: Annotated[
        Annotated[int, Meta(ge=0, le=2**31 - 1)],
        doc("For generated inputs, and for the random generators of a model or a program."),
    ] = 0
    probes: Annotated[list[Probe] | None, doc("What to measure. By default, everything.")] = None
    options: Annotated[dict[FrameworkName, Options], doc("Passed to each framework: see Options.")] = {}
    hunt: Annotated[Hunt | None, doc("Makes the run a hunt for regressions, with generated models.")] = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    timing: Timing = field(default_factory=Timing)
    leak: Leak = field(default_factory=Leak)
    limits: Limits = field(default_factory=Limits)
    cuda: Cuda = field(default_factory=Cuda)
    slurm: Slurm = field(default_factory=Slurm)
    installer: Annotated[
        Literal["rattler", "conda"], doc("`conda` installs the locks with the `conda` or `mamba` on PATH.")
    ] = "rattler"
    explain: Annotated[bool, doc("Look for the node behind each regression, and for a workaround.")] = True
    gate: Annotated[
        list[Aspect] | None,
        doc(
            "The aspects that decide the exit code; `status` counts with any of them. By default "
            " all but `first_inference`, `load_time` and `max_batch`; "
            "`latency_p99` and `cpu_time` then count only when they regress."
        ),
    ] = None
    accept: Annotated[list[Acceptance], doc("Regressions that don't fail the run.")] = []

    def tolerance_of(self, model: str) -> Tolerance:
        """A model's own keys were laid over the run's tolerance when the config was loaded."""
        entry = self.models.get(model)
        return (entry and entry.tolerance) or self.tolerance

    def concurrency_of(self, model: str) -> int | None:
        return self.models[model].concurrency or self.concurrency

    def timing_of(self, model: str) -> Timing:
        return self.models[model].timing or self.timing

    def is_downgrade(self, framework: str) -> bool:
        """Whether a release is listed after a newer one."""
        numbers = [
            [int(part) for part in entry.version.split(".")]
            for entry in self.frameworks[framework]
            if entry.version and entry.version.replace(".", "").isdecimal()
        ]
        return any(later[: len(earlier)] < earlier[: len(later)] for earlier, later in pairwise(numbers))
