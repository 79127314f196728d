"""The one schema of the config. `config/README.md` is generated from it."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct, field

from inferdiff.frameworks import SwitchValue, Target

Probe = Literal["outputs", "memory", "latency", "leak", "layers"]
Aspect = Literal[
    "status",
    "outputs",
    "latency",
    "first_inference",
    "load_time",
    "peak_memory",
    "gpu_memory",
    "leak",
    "max_batch",
]
FrameworkName = Literal["opencv", "onnxruntime", "openvino"]
Builtin = Literal["yolov3", "prelu", "prelu_flat", "reducemean", "classifier"]
Dtype = Literal[
    "float32", "float16", "float64", "int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8", "bool"
]  # fmt: skip
Count = Annotated[int, Meta(ge=1, le=2**31)]
Dimension = Annotated[int, Meta(ge=0, le=2**31)]
Share = Annotated[float, Meta(ge=0, le=100)]
Positive = Annotated[float, Meta(gt=0)]
NotNegative = Annotated[float, Meta(ge=0)]


def _doc(text: str) -> Meta:
    return Meta(description=text)


class VersionEntry(Struct):
    """A release such as `4.7`, which is the newest 4.7.x until its lock freezes it, or `latest`, or a map."""

    shorthand: ClassVar[str] = "version"
    name: Annotated[str, _doc("The name in the report. By default, the version.")] = ""
    version: Annotated[str | None, _doc("A published release.")] = None
    python: Annotated[str | None, _doc("A Python of yours with the framework. It is never written to.")] = None
    file: Annotated[str | None, _doc("A conda environment file of yours.")] = None
    source: Annotated[str | None, _doc("OpenCV: a source folder or a git URL to build.")] = None
    ref: Annotated[
        str | None, _doc("The branch, tag or commit of `source`. Without it a folder is built as it is.")
    ] = None
    contrib: Annotated[str | None, _doc("`opencv_contrib`, which CUDA needs. By default, beside `source`.")] = None
    cuda: Annotated[bool, _doc("OpenCV: build `version` or `source` with CUDA.")] = False
    env: Annotated[dict[str, str], _doc("Environment variables for the probes.")] = {}
    switches: Annotated[dict[str, SwitchValue], _doc("Settings of the framework: see Switches.")] = {}


class InputEntry(Struct):
    """One input. What is left out is read from the model. A list alone is its `shape`."""

    shorthand: ClassVar[str] = "shape"
    shape: Annotated[list[Dimension] | None, _doc("Its dimensions.")] = None
    dtype: Annotated[Dtype | None, _doc("Its type, for formats that don't declare one.")] = None
    range: Annotated[list[float] | None, _doc("`[low, high)` of generated values. Floats default to `[0, 1]`.")] = None
    file: Annotated[str | None, _doc("A `.npy`, an `.npz` with an array of the input's name, or an image.")] = None
    size: Annotated[list[Count] | None, _doc("Image: `[width, height]`. By default, from the shape.")] = None
    scale: Annotated[float | None, _doc("Image: values are (pixel − mean) × scale. By default 1/255 for floats.")] = (
        None
    )
    mean: Annotated[list[float] | None, _doc("Image: one number, or one for each channel.")] = None
    channels: Annotated[Literal["rgb", "bgr"], _doc("Image: the channel order.")] = "rgb"
    max_shape: Annotated[list[Dimension] | None, _doc("The leak probe varies the shape between `shape` and this.")] = (
        None
    )


class Timing(Struct):
    budget_s: Annotated[Positive, _doc("The longest that one timing job samples. It stops sooner once it is sure.")] = (
        60.0
    )


class ModelEntry(Struct):
    """A path, or a map."""

    shorthand: ClassVar[str] = "path"
    builtin: Annotated[Builtin | None, _doc("A model that inferdiff generates.")] = None
    path: Annotated[
        str | None,
        _doc("`.onnx`, `.cfg`, `.xml`, `.prototxt`, `.pb`, `.tflite`, or `hf://owner/repo[@revision]/path`."),
    ] = None
    weights: Annotated[str | None, _doc("The second file of Darknet, IR or Caffe. By default, beside `path`.")] = None
    inputs: Annotated[dict[str, InputEntry], _doc("Inputs by name.")] = {}
    frameworks: Annotated[list[FrameworkName] | None, _doc("By default, each one that reads the format.")] = None
    targets: Annotated[list[Target] | None, _doc("Replaces `targets` for this model.")] = None
    probes: Annotated[list[Probe] | None, _doc("Replaces `probes` for this model.")] = None
    timing: Annotated[
        Timing | None,
        _doc("Replaces `timing` for this model."),
    ] = None
    batches: Annotated[list[Count], _doc("Sizes of the inputs' first dimension to sweep.")] = []


class OutputTolerance(Struct):
    rtol: Annotated[NotNegative, _doc("Share of the baseline's largest value.")] = 1e-3
    atol: Annotated[NotNegative, _doc("Added to it.")] = 1e-5


class LowPrecisionTolerance(Struct):
    rtol: Annotated[NotNegative, _doc("Replaces `outputs.rtol` for float16, bfloat16 and TF32, if larger.")] = 1e-2
    atol: Annotated[NotNegative, _doc("The same for `outputs.atol`.")] = 1e-3


class Tolerance(Struct):
    latency: Annotated[Share, _doc("Steady latency, as a share: 0.05 is 5%.")] = 0.05
    startup: Annotated[Share, _doc("Load time and first inference.")] = 0.25
    startup_floor_s: Annotated[NotNegative, _doc("A smaller change in those two is no finding.")] = 0.01
    memory: Annotated[Share, _doc("Peak memory and GPU memory.")] = 0.05
    memory_floor_mb: Annotated[NotNegative, _doc("A smaller change in those two is no finding, in MiB.")] = 16.0
    outputs: OutputTolerance = field(default_factory=OutputTolerance)
    low_precision_outputs: LowPrecisionTolerance = field(default_factory=LowPrecisionTolerance)


class Leak(Struct):
    budget_s: Annotated[
        Positive, _doc("The longest that one leak probe runs. It stops sooner when memory is flat.")
    ] = 20.0


class Limits(Struct):
    timeout_s: Annotated[Positive, _doc("For one load or inference.")] = 600.0
    memory_mb: Annotated[
        Count | None, _doc("For one probe process, in MiB. By default, what the machine has free.")
    ] = None


class Cuda(Struct):
    arch: Annotated[
        str | None,
        _doc("The compute capability that OpenCV is built for, such as `8.6`. By default, the card's."),
    ] = None
    prepare: Annotated[
        Literal["auto", "always"], _doc("`always` builds and probes CUDA environments where no card is seen.")
    ] = "auto"
    toolkit: Annotated[str | None, _doc("Your own CUDA toolkit, with cuDNN, for building OpenCV.")] = None


class Slurm(Struct):
    account: Annotated[str | None, _doc("The account to charge.")] = None
    cpu_partition: Annotated[str | None, _doc("For CPU jobs. By default, the cluster's default.")] = None
    gpu_partition: Annotated[str | None, _doc("For CUDA jobs.")] = None
    gpu_model: Annotated[str | None, _doc("The card type, as in `--gpus=a100:1`.")] = None
    exclusive: Annotated[bool, _doc("CPU timing gets a node to itself.")] = True


class Acceptance(Struct):
    """A known regression. It stays in the report, and no longer fails the gate."""

    model: Annotated[str, _doc("The model's name.")]
    aspect: Annotated[Aspect, _doc("What regressed.")]
    reason: Annotated[str, _doc("Why that is acceptable.")]
    up_to: Annotated[
        Positive | None, _doc("The largest ratio accepted; for `max_batch`, the smallest. By default, any.")
    ] = None
    framework: Annotated[FrameworkName | None, _doc("By default, any.")] = None
    target: Annotated[Target | None, _doc("By default, any.")] = None


class Config(Struct):
    frameworks: Annotated[
        dict[FrameworkName, list[VersionEntry]],
        _doc("Each framework's versions, oldest first. The first is the baseline."),
    ] = {}
    models: Annotated[dict[str, ModelEntry], _doc("Models by name.")] = {}
    targets: Annotated[list[Target] | None, _doc("By default `cpu`, and `cuda` where there is a card.")] = None
    threads: Annotated[int, Meta(ge=1, le=1024, description="Threads for each inference.")] = 1
    probes: Annotated[list[Probe], _doc("What to measure.")] = field(
        default_factory=lambda: ["outputs", "memory", "latency", "leak", "layers"]
    )
    tolerance: Tolerance = field(default_factory=Tolerance)
    timing: Timing = field(default_factory=Timing)
    leak: Leak = field(default_factory=Leak)
    limits: Limits = field(default_factory=Limits)
    cuda: Cuda = field(default_factory=Cuda)
    slurm: Slurm = field(default_factory=Slurm)
    installer: Annotated[
        Literal["rattler", "conda"], _doc("`conda` installs the locks with the `conda` or `mamba` on PATH.")
    ] = "rattler"
    explain: Annotated[bool, _doc("Look for the guilty node and a way out of each regression.")] = True
    gate: Annotated[list[Aspect], _doc("The aspects that decide the exit code.")] = field(
        default_factory=lambda: ["status", "outputs", "latency", "peak_memory", "gpu_memory", "leak"]
    )
    accept: Annotated[list[Acceptance], _doc("Regressions that don't fail the gate.")] = []
