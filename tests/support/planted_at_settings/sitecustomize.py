"""Plants a fault at one setting in the real ONNX Runtime. FAULT_MODE is an action, and WHERE a Python condition.

The condition may use `threads`, the first input's `rows` and `width`, the process's `calls`, and `exists(path)`.
"""

import mmap
import os
import time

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
        shape = next(iter(inputs.values())).shape
        known = {"rows": shape[0], "width": shape[-1], "calls": Session.calls, "exists": os.path.exists}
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
        return outputs


onnxruntime.InferenceSession = Session
