"""OpenVINO's package, formats, targets, switches and options."""

from inferdiff.frameworks.framework import Framework, Switch, choice
from inferdiff.frameworks.options import Group

FRAMEWORK = Framework(
    title="OpenVINO",
    package="openvino",
    module="openvino",
    formats=("onnx", "ir", "tensorflow", "tflite"),
    targets=("cpu", "auto"),
    pins_threads=True,
    one_thread='config["INFERENCE_NUM_THREADS"] = "1"',
    switches={
        "precision": Switch(
            choice('config["INFERENCE_PRECISION_HINT"] = "{}"', f32="f32", bf16="bf16", f16="f16"),
            ("bf16",),
            ("memory", "time"),
        ),
        "performance_hint": Switch(
            choice('config["PERFORMANCE_HINT"] = "{}"', latency="LATENCY", throughput="THROUGHPUT"),
            ("throughput",),
            ("memory", "time", "correctness"),
        ),
    },
    options={
        "properties": Group(
            "map",
            "{NUM_STREAMS: 2}",
            thread_counts=("INFERENCE_NUM_THREADS",),
            refused={"PERF_COUNT": "the `layers` probe profiles, in a process of its own"},
        ),
        "extensions": Group("files", "[libmine.so]"),
    },
    blocked_modules=("openvino_telemetry",),
    stand_by="2024.6",
    layer_decorations=(r"(/WithoutBiases|/fused_\w+)$",),
    numpy_two="2024.5",
    left_out=("openvino-telemetry",),
    undeclared={"2022.3": (), "2022.1": ("setuptools<80",)},  # 2022.1 and 2022.2 import pkg_resources
)
