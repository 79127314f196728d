"""Plants the fault that PLANT names in the real ONNX Runtime, by means that every system has."""

import faulthandler
import os
import time

import onnxruntime

KIND, _, AMOUNT = os.environ["PLANT"].partition("=")
ONLY_IN = os.environ.get("PLANT_IN")  # If set, only a model whose first output has this name gets the fault.
KEPT = []


class Session(onnxruntime.InferenceSession):
    def run(self, *arguments, **options):
        outputs = super().run(*arguments, **options)
        if ONLY_IN and self.get_outputs()[0].name != ONLY_IN:
            return outputs
        if KIND == "twice":
            super().run(*arguments, **options)
        elif KIND == "leak" or (KIND == "hold" and not KEPT):
            KEPT.append(bytearray(b"x") * int(AMOUNT))
        elif KIND == "off":
            outputs[0] = outputs[0] * float(AMOUNT)
        elif KIND == "garbage":
            outputs[0] = outputs[0] + os.urandom(2)[0]
        elif KIND == "picky" and outputs[0].any():
            raise RuntimeError("no kernel for that")
        elif KIND == "crash":
            faulthandler._read_null()
        elif KIND == "hang":
            with open("waiting", "w") as file:
                file.write(str(os.getpid()))
            time.sleep(3600)
        return outputs


onnxruntime.InferenceSession = Session
