"""ONNX Runtime's packages, formats, targets, switches and options."""

from inferdiff.frameworks.framework import EVERYTHING, Framework, Switch, choice, flag
from inferdiff.frameworks.options import Group
from inferdiff.frameworks.packaging import CudaLibraries, CudaWheels

_CUDA_PARTS = ("cuda-cudart", "cuda-nvrtc", "libcublas", "libcufft", "libcurand", "libcusparse", "libnvjitlink")
# From the requirements table of ONNX Runtime's CUDA provider. Where conda-forge lacks the exact version of a
# library, this is the next of the same major version, which is compatible.
_CUDA_LIBRARIES = {
    "1.27": CudaLibraries("13.0", ("cuda-version>=13.0,<13.1", *_CUDA_PARTS, "cudnn=9")),
    "1.21": CudaLibraries("12.8", ("cuda-version>=12.8,<12.9", *_CUDA_PARTS, "cudnn=9")),
    "1.19": CudaLibraries("12.2", ("cuda-version>=12.2,<12.5", *_CUDA_PARTS, "cudnn=9")),
    "1.15": CudaLibraries("11.8", ("cudatoolkit=11.8", "cudnn=8.9")),
    "1.13": CudaLibraries("11.6", ("cudatoolkit=11.6", "cudnn>=8.2.4,<8.6")),
    "1.9": CudaLibraries("11.4", ("cudatoolkit>=11.4,<11.6", "cudnn=8.2")),
    "1.7": CudaLibraries("11.0", ("cudatoolkit=11.0", "cudnn=8.0")),
    "1.5": CudaLibraries("10.2", ("cudatoolkit=10.2", "cudnn=8.0")),
    "1.2": CudaLibraries("10.1", ("cudatoolkit=10.1", "cudnn=7.6")),
    "0": CudaLibraries("10.0", ("cudatoolkit=10.0", "cudnn=7.6")),
}

FRAMEWORK = Framework(
    title="ONNX Runtime",
    package="onnxruntime",
    module="onnxruntime",
    formats=("onnx", "ort"),
    targets=("cpu", "cuda"),
    one_thread="options.intra_op_num_threads = 1",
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
    options={
        "session": Group(
            "map",
            "{execution_mode: ORT_PARALLEL}",
            thread_counts=("intra_op_num_threads", "inter_op_num_threads"),
            refused={
                "enable_profiling": "the `layers` probe profiles, in a process of its own",
                "profile_file_prefix": "the `layers` probe profiles, in a process of its own",
                "optimized_model_filepath": "every load would write that file, and be timed with it",
            },
        ),
        "config": Group("map", "{session.intra_op.allow_spinning: 0}"),
        "provider": Group(
            "map", "{use_tf32: 0}", refused={"device_id": "each job is given a GPU; CUDA_VISIBLE_DEVICES limits which"}
        ),
        "disabled_optimizers": Group("names", "[ConstantFolding]"),
        "custom_ops": Group("files", "[libmine.so]"),
    },
    pass_switch="disabled_optimizers",
    variables={"ORT_DISABLE_TELEMETRY": "1"},
    stand_by="1.32",
    layer_decorations=(r"^fused[ _]", r"(_nchwc|_bn|_mul|_token_\d+|/?[A-Z]\w*Fusion\w*/?)$"),
    executable_stack=True,
    numpy_two="1.19",
    cuda_wheels=CudaWheels("onnxruntime-gpu", _CUDA_LIBRARIES),
)
