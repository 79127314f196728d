"""Slows the real framework that SLOW_MODULE names, as the JSON in SLOW_BY says:

share     more work after each call, as a share of the call's own
sleep     the same as a sleep
every     a sleep of 100 ms in every so many calls
once      a sleep of 100 ms in this one call
drawn     more work by up to this share, drawn once as Python starts
halves    more work by this share, in half of the starts of Python
marked    more work by this share, for an input whose first value is negative
beside    so many rounds of a hash beside each call, in a thread of its own
"""

import ctypes
import hashlib
import importlib
import itertools
import json
import os
import random
import threading
import time

BY = json.loads(os.environ["SLOW_BY"])
LUCK = (1 + random.uniform(0, BY.get("drawn", 0))) * (1 + random.choice((0, BY.get("halves", 0))))
FACTOR, SLEEP, EVERY, MARKED = LUCK * (1 + BY.get("share", 0)), BY.get("sleep"), BY.get("every"), BY.get("marked")
CALLS = itertools.count(1)
ctypes.CDLL(None).prctl(29, 1, 0, 0, 0)  # PR_SET_TIMERSLACK, or each sleep would be 50 microseconds longer


def is_marked(value):
    if isinstance(value, (dict, list, tuple)):
        return any(map(is_marked, value.values() if isinstance(value, dict) else value))
    return hasattr(value, "flat") and value.flat[0] < 0


def slowed(infer, inputs=lambda *arguments: arguments):
    """By the thread's own clock, which stands still while the process is stopped or waits for a core."""

    def call(*arguments, **options):
        factor = FACTOR * (1 + MARKED if MARKED and is_marked(inputs(*arguments)) else 1)
        started = time.thread_time()
        outputs = infer(*arguments, **options)
        seconds = time.thread_time() - started
        while time.thread_time() < started + seconds * factor:
            pass
        if SLEEP:
            time.sleep(SLEEP * seconds)
        number = next(CALLS)
        if number == BY.get("once") or (EVERY and number % EVERY == 0):
            time.sleep(0.1)
        return outputs

    return with_a_thread(call) if "beside" in BY else call


class SlowNet:
    def __init__(self, net):
        self.net, self.inputs = net, []
        self.forward = slowed(self._forward, lambda _: self.inputs)

    def setInput(self, *arguments):
        self.inputs.append(arguments)

    def _forward(self, names):
        while self.inputs:
            self.net.setInput(*self.inputs.pop())
        return self.net.forward(names)

    def __getattr__(self, name):
        return getattr(self.net, name)


def with_a_thread(infer):
    def call(*arguments, **options):
        thread = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", BY["beside"]))
        thread.start()
        outputs = infer(*arguments, **options)
        thread.join()
        return outputs

    return call


module = importlib.import_module(os.environ["SLOW_MODULE"])
if module.__name__ == "cv2":
    read = module.dnn.readNetFromONNX
    module.dnn.readNetFromONNX = lambda *arguments, **options: SlowNet(read(*arguments, **options))
elif module.__name__ == "openvino":
    module.InferRequest.infer = slowed(module.InferRequest.infer)
else:
    module.InferenceSession.run = slowed(module.InferenceSession.run)
