"""The adapters' code for CUDA, on the oldest and the newest real release, with only the GPU's answers faked."""

import ast
import subprocess

import numpy as np
import onnx
import pytest

from inferdiff import locations
from inferdiff.frameworks.registry import FRAMEWORKS
from support import networks, stand_in_gpu
from support.environments import adapter, inside
from support.networks import network, node

BAD_PTX = "CUDA error cudaErrorInvalidPtx: a PTX JIT compilation failed"
UNSUPPORTED = "unavailable: this build does not support the GPU"
# What the GPU answers, and how the outcome starts.
EVERYWHERE = [
    ({}, "CUDA f32, on the CPU: 0"),
    ({"on_cpu": ["Transpose", "Permute"]}, "CUDA f32, on the CPU: 1"),
    ({"works": False}, "unavailable: the inference ran on the CPU"),
    ({"built": False}, "unavailable: this"),
    ({"run_error": BAD_PTX}, UNSUPPORTED),
    ({"run_error": "a bad shape"}, "failed: a bad shape"),
]
ANSWERS = {
    "opencv": [
        *EVERYWHERE,
        ({"target": "cuda_fp16"}, "CUDA f16"),
        ({"count": 0}, "unavailable: the NVIDIA driver is too old"),
        ({"compatible": False}, "unavailable: this OpenCV was built for another GPU"),
        ({"started": False}, "unavailable: OpenCV left the target"),
        ({"says": "op 'x' (Einsum) has no CUDA exec; running the whole graph on CPU"}, "unavailable: OpenCV left"),
        ({"on_cpu": [""]}, "unavailable: OpenCV ran every layer on the CPU"),
        ({"on_cpu": ["/CPU", "-> CPU"]}, "unavailable: OpenCV names no layer that ran on the GPU"),
    ],
    "onnxruntime": [
        *EVERYWHERE,
        ({"switches": {"cuda_arena": "as_requested", "conv_search": "heuristic"}}, "CUDA f32"),
        ({"options": {"provider": {"unheard_of": "1"}}}, "CUDA f32, on the CPU: 0. The option provider.unheard_of"),
        ({"on_cpu": ["Conv", "Transpose", "ReorderInput", "ReorderOutput"]}, "unavailable: no layer ran"),
        ({"started": False}, "unavailable: the CUDA provider did not start"),
        ({"started": False, "says": "EP Error: no kernel image is available"}, UNSUPPORTED),
        (
            {"retries_on_cuda": True, "options": {"provider": {"cudnn_conv_algo_search": "heuristic"}}},
            "unavailable: the option provider.cudnn_conv_algo_search is `heuristic`, which this release refuses",
        ),
        (
            {"retries_on_cuda": True, "first_error": "no stream"},
            "unavailable: the CUDA provider did not start: no stream",
        ),
        ({"load_error": BAD_PTX}, UNSUPPORTED),
        ({"load_error": "a bad graph"}, "failed: a bad graph"),
        ({"leaves": True}, "unavailable: ONNX Runtime left the CUDA provider"),
        ({"no_driver": True}, "unavailable: the CUDA provider lacks the libraries libgone.so"),
    ],
}


def _outcomes(framework, path, provider, answers):
    import gpus_answers

    from inferdiff.worker import driver
    from inferdiff.worker.adapter import UnavailableError

    getattr(gpus_answers, "fake_" + framework)()
    seen, outcomes, inputs = {}, [], {"x": np.ones((1, 4, 8, 8), "f")}
    gpus_answers.set_gpu()
    gpus_answers.trace_lines(seen)
    for answer in answers:
        setup = {key: answer.pop(key) for key in ("target", "switches", "options") if key in answer}
        gpus_answers.set_gpu(**answer)
        if answer.get("no_driver"):
            driver.obstacle = lambda: "there is no NVIDIA driver"
            __import__("sys").modules["inferdiff.frameworks.onnxruntime.adapter_cuda"]._PROVIDER = provider
        try:
            driven = adapter(path, **{"target": "cuda", **setup})
            driver.create_context()
            assert driven.gpu_code() == ([["sm_61", "sm_86", "compute_86"]] if framework == "opencv" else [])
            layers = driven.cpu_layers(inputs)
            gpus_answers.gpu.started = not answer.get("leaves")
            found = driven.in_effect()
            outcomes.append("{device} {precision}, on the CPU: {0}. ".format(len(layers), **found))
            outcomes[-1] += "".join(found["ignored_options"])
        except Exception as error:
            outcomes.append(f"{'unavailable' if isinstance(error, UnavailableError) else 'failed'}: {error}")
    try:
        driven.profile(inputs, bool)
    except UnavailableError as error:
        outcomes.append(str(error))
    return outcomes, {name: sorted(lines) for name, lines in seen.items()}


def _lines_for_cuda(framework):
    """Every statement of adapter_cuda.py, and those of adapter.py that a test of `on_cuda` guards or that call it."""
    folder = locations.PACKAGE / "frameworks" / framework
    trees = {name: ast.parse((folder / name).read_text()) for name in ("adapter.py", "adapter_cuda.py")}
    guarded = [
        statement
        for branch in ast.walk(trees["adapter.py"])
        if (isinstance(branch, ast.If) and ast.unparse(branch.test) == "self.on_cuda")
        or (isinstance(branch, ast.FunctionDef) and branch.name in ("cpu_layers", "_provider_options", "device"))
        for statement in branch.body
    ]
    return {
        (name, statement.lineno)
        for name, roots in (("adapter.py", guarded), ("adapter_cuda.py", [trees["adapter_cuda.py"]]))
        for root in roots
        for statement in ast.walk(root)
        if isinstance(statement, ast.stmt)
        and not isinstance(getattr(statement, "value", None), ast.Constant)
        and not isinstance(statement, ast.FunctionDef)
    }


@pytest.mark.parametrize(
    "release",
    [
        "opencv-4.5.2",
        "onnxruntime-1.32",
        *(
            pytest.param(release, marks=pytest.mark.slow)
            for release in (
                "opencv-4.5.1",
                "opencv-5.0",
                "opencv-latest",
                "onnxruntime-1.16",
                "onnxruntime-latest",
            )
        ),
    ],
)
def test_every_line_for_a_gpu_runs_and_no_fallback_passes_for_cuda(release, work, program):
    framework = release.split("-")[0]
    stand_in_gpu.install(work, program("gcc"))
    nodes = [node("Conv", ["x", "w"], "c", kernel_shape=[3, 3]), node("Transpose", ["c"], "y", perm=[0, 1, 3, 2])]
    onnx.save(network(nodes, {"x": [1, 4, 8, 8]}, {"w": networks.weights(4, 4, 3, 3)}), work / "model.onnx")
    for library, needs in (("libgone.so", []), ("provider.so", ["-Wl,--no-as-needed", "-L.", "-lgone"])):
        subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", library, *needs], cwd=work.path, check=True)
    (work / "libgone.so").unlink()
    variables = {"LD_LIBRARY_PATH": work.env["LD_LIBRARY_PATH"], "PYTHONPATH": str(stand_in_gpu.STAND_IN / "real")}
    # 5.0's classic engine asserts, where the others fall back, when a CPU build is put on the GPU.
    cases = [case for case in ANSWERS[framework] if (release, case[0]) != ("opencv-5.0", {"started": False})]
    answers, expected = zip(*cases, strict=True)

    (*outcomes, profiling), seen = inside(
        release,
        _outcomes,
        variables | FRAMEWORKS[framework].placement_variables,
        framework=framework,
        path=work / "model.onnx",
        provider=work / "provider.so",
        answers=answers,
    )
    assert [outcome[: len(start)] for outcome, start in zip(outcomes, expected, strict=True)] == list(expected)
    assert "profiler" in profiling
    assert _lines_for_cuda(framework) - {(name, line) for name, lines in seen.items() for line in lines} == set()
