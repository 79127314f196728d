"""Plants a fault at one setting in the real ONNX Runtime.
FAULT_MODE is a named action, or Python that changes `outputs`. WHERE is a Python condition. Both may use `threads`, the
first input `x` with its `rows` and `width`, a decoder's `past` length, the process's `calls`, and `exists(path)`.
"""

import mmap
import os
import time

import numpy as np
import onnxruntime

FAULT, WHERE = os.environ["FAULT_MODE"], compile(os.environ["WHERE"], "WHERE", "eval")


class Session(onnxruntime.InferenceSession):
    calls = 0

    def __init__(self, *arguments, **options):
        time.sleep(float(os.environ.get("LOAD_S", 0)))
        super().__init__(*arguments, **options)

    def run(self, names, inputs):
        outputs = super().run(names, inputs)
        Session.calls += 1
        x, cache = next(iter(inputs.values())), inputs.get("past_key_values.0.key")
        shape = x.shape
        known = {"rows": shape[0], "width": shape[-1], "calls": Session.calls, "exists": os.path.exists}
        known |= {"x": x, "outputs": outputs, "np": np, "past": 0 if cache is None else cache.shape[2]}
        if not eval(WHERE, known | {"threads": self.get_session_options().intra_op_num_threads}):
            return outputs
        if FAULT == "abort":
            os.abort()
        elif FAULT == "raise":
            raise RuntimeError("no kernel for this")
        elif FAULT == "bad_alloc":
            raise RuntimeError("std::bad_alloc")
        elif FAULT == "hang":
            with open("hangs", "a") as file:
                print(time.time(), file=file)
            time.sleep(1000)
        elif FAULT == "spike":
            with mmap.mmap(-1, shape[0] * 200 << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as area:
                area[:: mmap.PAGESIZE] = bytes(len(area) // mmap.PAGESIZE)
        elif FAULT == "negate":
            return [-output for output in outputs]
        elif FAULT == "zero_rows":
            outputs[0][3:] = 0
        else:
            exec(FAULT, known)
        return outputs


onnxruntime.InferenceSession = Session
