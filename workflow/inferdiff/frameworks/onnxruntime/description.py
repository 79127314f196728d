"""The package, formats, targets and switches."""

from inferdiff.frameworks.framework import EVERYTHING, Framework, Switch, choice, flag

FRAMEWORK = Framework(
    title="ONNX Runtime",
    package="onnxruntime",
    module="onnxruntime",
    formats=("onnx",),
    targets=("cpu", "cuda"),
    switches={
        "cpu_arena": flag("options.enable_cpu_mem_arena = {}", ("memory", "leak")),
        "memory_pattern": flag("options.enable_mem_pattern = {}", ("memory", "leak")),
        "optimization": Switch(
            choice(
                "options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{}",
                all="ORT_ENABLE_ALL",
                extended="ORT_ENABLE_EXTENDED",
                basic="ORT_ENABLE_BASIC",
                none="ORT_DISABLE_ALL",
            ),
            ("extended", "basic", "none"),
            EVERYTHING,
        ),
        "cuda_arena": Switch(
            choice(
                'cuda_options["arena_extend_strategy"] = "{}"',
                power_of_two="kNextPowerOfTwo",
                as_requested="kSameAsRequested",
            ),
            ("as_requested",),
            ("memory", "leak"),
            cuda=True,
        ),
        "conv_search": Switch(
            choice(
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
)
