"""Plants faults that only a workload shows in the real ONNX Runtime. PLANT names them, with commas between."""

import ctypes
import os

import numpy as np
import onnxruntime

FAULTS = dict(fault.partition("=")[::2] for fault in os.environ.get("PLANT", "").split(","))
LIBC = ctypes.CDLL(None)
LIBC.malloc.restype = ctypes.c_void_p
SEEN = {}


def leak(size):
    ctypes.memset(LIBC.malloc(int(size)), 1, int(size))


class Session(onnxruntime.InferenceSession):
    def run(self, names, inputs):
        if "last_digit" in FAULTS and "t0" in inputs:  # what another order of additions does
            inputs = {"t0": inputs["t0"] * inputs["t0"].dtype.type(1 + 5e-6)}
        outputs = super().run(names, inputs)
        first = np.asarray(next(iter(inputs.values())))
        if "scores" in FAULTS and 84 in outputs[0].shape:
            outputs[0].swapaxes(0, outputs[0].shape.index(84))[4:] *= float(FAULTS["scores"])
        if "gain" in FAULTS and "t0" in inputs:
            outputs[0] *= float(FAULTS["gain"])
        if "length" in FAULTS and "past_key_values.0.key" not in inputs and first.shape[1:] == (int(FAULTS["length"]),):
            outputs[0] = outputs[0] * 1.2
        if "past" in FAULTS and inputs.get("past_key_values.0.key", first).shape[2:] == (int(FAULTS["past"]), 8):
            outputs[0] = outputs[0] + 0.5
        if "crash_at_odd" in FAULTS and first.ndim == 4 and first.shape[-1] % 2:
            ctypes.string_at(0)
        if "new_values" in FAULTS and SEEN.get("shape") == first.shape and SEEN["values"] != first.tobytes():
            leak(FAULTS["new_values"])
        if "new_shapes" in FAULTS and SEEN.get("shape") != first.shape:
            leak(FAULTS["new_shapes"])
        if "cache" in FAULTS and first.shape not in SEEN:
            SEEN[first.shape] = leak(FAULTS["cache"])
        if "new_values" in FAULTS or "new_shapes" in FAULTS:
            SEEN.update(shape=first.shape, values=first.tobytes())
        return outputs


onnxruntime.InferenceSession = Session
