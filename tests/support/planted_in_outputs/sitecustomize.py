"""Plants one of support/output_faults.py in the real ONNX Runtime, and logs how much it changes each model."""

import os
import runpy

import numpy as np
import onnxruntime

_KNOWN = runpy.run_path(os.path.join(os.path.dirname(os.path.dirname(__file__)), "output_faults.py"))
IS_HARMLESS = os.environ["FAULT_MODE"] == _KNOWN["HARMLESS"]
FAULT = IS_HARMLESS or _KNOWN["FAULTS"][os.environ["FAULT_MODE"]]


def size(before, after):
    """The largest change over the largest value, or infinity for one that has no size."""
    if (before.shape, before.dtype) != (after.shape, after.dtype) or not np.isfinite(after).all():
        return np.inf
    if before.dtype.kind != "f":
        return 0 if np.array_equal(before, after) else np.inf
    return np.abs(after.astype(float) - before).max() / _KNOWN["largest"](before)


class Session(onnxruntime.InferenceSession):
    def __init__(self, path, *arguments, **options):
        super().__init__(path, *arguments, **options)
        self.log = f"{os.path.basename(path)}.{os.environ['FAULT_MODE']}.sizes"
        self.call = _KNOWN["Call"](self.get_session_options().intra_op_num_threads)
        self.largest = 0

    def run(self, names, inputs):
        if IS_HARMLESS:
            return super().run(names, {name: _KNOWN["rounded"](array) for name, array in inputs.items()})
        outputs = super().run(names, inputs)
        is_map = isinstance(outputs[-1], list)
        before = np.float32([list(row.values()) for row in outputs[-1]]) if is_map else outputs[0]
        self.call.begin(next(iter(inputs.values())), before)
        after = _KNOWN["planted"](FAULT, before, self.call)
        if is_map:
            outputs[-1] = [dict(zip(row, values.tolist())) for row, values in zip(outputs[-1], after)]  # noqa: B905
            after = after.astype(before.dtype)
        else:
            outputs[0] = after
        if size(before, after) > self.largest:
            self.largest = size(before, after)
            with open(self.log, "a") as file:
                print(self.largest, file=file)
        return outputs


onnxruntime.InferenceSession = Session
