"""The package, formats, targets and switches."""

from inferdiff.frameworks.framework import Framework, Switch, choice

FRAMEWORK = Framework(
    title="OpenVINO",
    package="openvino",
    module="openvino",
    formats=("onnx", "ir", "tensorflow", "tflite"),
    targets=("cpu", "auto"),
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
)
