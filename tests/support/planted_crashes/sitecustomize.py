"""Crashes the real ONNX Runtime after CRASH_AFTER inferences, or as it is imported if that is 0."""

import ctypes
import itertools
import os
import sys

AFTER, CALLS = int(os.environ["CRASH_AFTER"]), itertools.count(1)


class CrashOnImport:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            ctypes.string_at(0)


def crash_late(run):
    def call(*arguments):
        if next(CALLS) > AFTER:
            ctypes.string_at(0)
        return run(*arguments)

    return call


if AFTER:
    import onnxruntime

    onnxruntime.InferenceSession.run = crash_late(onnxruntime.InferenceSession.run)
else:
    sys.meta_path.insert(0, CrashOnImport())
