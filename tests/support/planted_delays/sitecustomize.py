"""Slows the real framework that SLOW_MODULE names: by the share SLOW_SHARE, and by 100 ms in every SLOW_EVERY calls."""

import importlib
import itertools
import os
import time

SHARE, EVERY = float(os.environ.get("SLOW_SHARE", 0)), int(os.environ.get("SLOW_EVERY", 0))
CALLS = itertools.count(1)


def slowed(infer):
    def call(*arguments, **options):
        started = time.perf_counter()
        outputs = infer(*arguments, **options)
        until = started + (time.perf_counter() - started) * (1 + SHARE)
        while time.perf_counter() < until:
            pass
        if EVERY and next(CALLS) % EVERY == 0:
            time.sleep(0.1)
        return outputs

    return call


class SlowNet:
    def __init__(self, net):
        self.net, self.inputs = net, []
        self.forward = slowed(self._forward)

    def setInput(self, *arguments):
        self.inputs.append(arguments)

    def _forward(self, names):
        while self.inputs:
            self.net.setInput(*self.inputs.pop())
        return self.net.forward(names)

    def __getattr__(self, name):
        return getattr(self.net, name)


module = importlib.import_module(os.environ["SLOW_MODULE"])
if module.__name__ == "cv2":
    read = module.dnn.readNetFromONNX
    module.dnn.readNetFromONNX = lambda *arguments, **options: SlowNet(read(*arguments, **options))
elif module.__name__ == "openvino":
    module.InferRequest.infer = slowed(module.InferRequest.infer)
else:
    module.InferenceSession.run = slowed(module.InferenceSession.run)
