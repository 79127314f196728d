"""What the host needs to know of each framework. The code that drives one is its adapter in `probe/`."""

from typing import Literal

from msgspec import Struct

Target = Literal["cpu", "cuda", "cuda_fp16", "auto"]
Format = Literal["onnx", "darknet", "ir", "caffe", "tensorflow", "tflite"]
SwitchValue = bool | str
Concern = Literal["memory", "time", "correctness", "leak"]


class Switch(Struct, frozen=True):
    code: dict[SwitchValue, str]  # each value it takes, and the line that sets it
    tries: tuple[SwitchValue, ...]  # the values to try as a way out, mildest first
    concerns: tuple[Concern, ...]
    cuda: bool | None = None  # only on CUDA, or only off it


class Framework(Struct, frozen=True):
    title: str
    package: str
    module: str
    formats: tuple[Format, ...]
    targets: tuple[Target, ...]
    switches: dict[str, Switch]


def _flag(line: str, concerns: tuple[Concern, ...], cuda: bool | None = None) -> Switch:
    return Switch({value: line.format(value) for value in (True, False)}, (False,), concerns, cuda)


def _choice(line: str, **values: str) -> dict[SwitchValue, str]:
    return {name: line.replace("{}", value) for name, value in values.items()}


_EVERYTHING: tuple[Concern, ...] = ("memory", "time", "correctness", "leak")

FRAMEWORKS = {
    "opencv": Framework(
        title="OpenCV",
        package="opencv-python-headless",
        module="cv2",
        formats=("onnx", "darknet", "caffe", "tensorflow", "tflite"),
        targets=("cpu", "cuda", "cuda_fp16"),
        switches={
            "winograd": _flag("net.enableWinograd({})", ("memory", "time", "correctness"), cuda=False),
            "fusion": _flag("net.enableFusion({})", _EVERYTHING),
        },
    ),
    "onnxruntime": Framework(
        title="ONNX Runtime",
        package="onnxruntime",
        module="onnxruntime",
        formats=("onnx",),
        targets=("cpu", "cuda"),
        switches={
            "cpu_arena": _flag("options.enable_cpu_mem_arena = {}", ("memory", "leak")),
            "memory_pattern": _flag("options.enable_mem_pattern = {}", ("memory", "leak")),
            "optimization": Switch(
                _choice(
                    "options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{}",
                    all="ORT_ENABLE_ALL",
                    extended="ORT_ENABLE_EXTENDED",
                    basic="ORT_ENABLE_BASIC",
                    none="ORT_DISABLE_ALL",
                ),
                ("extended", "basic", "none"),
                _EVERYTHING,
            ),
            "cuda_arena": Switch(
                _choice(
                    'cuda_options["arena_extend_strategy"] = "{}"',
                    power_of_two="kNextPowerOfTwo",
                    as_requested="kSameAsRequested",
                ),
                ("as_requested",),
                ("memory", "leak"),
                cuda=True,
            ),
            "conv_search": Switch(
                _choice(
                    'cuda_options["cudnn_conv_algo_search"] = "{}"',
                    exhaustive="EXHAUSTIVE",
                    heuristic="HEURISTIC",
                    default="DEFAULT",
                ),
                ("heuristic", "default"),
                ("memory", "time", "correctness"),
                cuda=True,
            ),
        },
    ),
    "openvino": Framework(
        title="OpenVINO",
        package="openvino",
        module="openvino",
        formats=("onnx", "ir", "tensorflow", "tflite"),
        targets=("cpu", "auto"),
        switches={
            "precision": Switch(
                _choice('config["INFERENCE_PRECISION_HINT"] = "{}"', f32="f32", bf16="bf16", f16="f16"),
                ("bf16",),
                ("memory", "time"),
            ),
            "performance_hint": Switch(
                _choice('config["PERFORMANCE_HINT"] = "{}"', latency="LATENCY", throughput="THROUGHPUT"),
                ("throughput",),
                ("memory", "time", "correctness"),
            ),
        },
    ),
}


def on_cuda(target: str) -> bool:
    return target.startswith("cuda")
