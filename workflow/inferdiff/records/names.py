"""The names that the config, the results and the report share."""

import re
from typing import Any, Literal

Target = Literal["cpu", "cuda", "cuda_fp16", "auto"]
Format = Literal["onnx", "ort", "darknet", "ir", "caffe", "tensorflow", "tflite", "function", "script"]
PROGRAMS: tuple[Format, ...] = ("function", "script")  # the user's own code, which any framework can be the subject of
FIXED_SHAPES = ("onnx", "ort")  # The frameworks of the other formats take other shapes than a file names.
SwitchValue = bool | str
Options = dict[str, Any]  # by group, as in `{session: {inter_op_num_threads: 4}}`
Concern = Literal["memory", "time", "correctness", "leak"]
Status = Literal["ok", "failed", "crashed", "timeout", "out_of_memory", "unavailable"]
Phase = Literal["import", "load", "first_inference", "steady", "release"]
Verdict = Literal["regressed", "improved", "same", "inconclusive"]


def on_cuda(target: str) -> bool:
    return target.startswith("cuda")


def with_threads(model: str, count: int) -> str:
    """The name of the variant that a list of `threads` makes."""
    return f"{model} ({count} thread{'s' * (count != 1)})"


def without_threads(model: str) -> str:
    return re.sub(r" \(\d+ threads?\)$", "", model)
