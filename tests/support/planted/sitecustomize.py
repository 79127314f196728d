"""Plants the fault that PLANT names in the real ONNX Runtime of the environment that imports this."""

import contextlib
import ctypes
import mmap
import os
import signal
import threading
import time

import onnxruntime

KIND, _, AMOUNT = os.environ.get("PLANT", "").partition("=")
AMOUNT = AMOUNT if KIND == "mapped" else float(AMOUNT or 0)
LIBC = ctypes.CDLL(None)
LIBC.malloc.restype = ctypes.c_void_p
KEPT = {}
START = os.urandom(8).hex()  # the same in the forks of one Python
if KIND == "import_segfault":
    ctypes.string_at(0)


def touched(size, sharing=mmap.MAP_PRIVATE):
    area = mmap.mmap(-1, size, flags=sharing | mmap.MAP_ANONYMOUS)
    for at in range(0, size, mmap.PAGESIZE):
        area[at] = 1
    return area


def malloc(size):
    ctypes.memset(LIBC.malloc(size), 1, size)


def misbehave(width):
    """An input's width chooses the fault, so that one model of many has it."""
    if width == 13:
        ctypes.string_at(0)
    while width == 14 or (width == 15 and os.path.exists("hold")):
        open("waiting", "w").close()
        time.sleep(0.05)


class Session(onnxruntime.InferenceSession):
    count = 0

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        if KIND == "load_bytes":
            malloc(int(AMOUNT))
        elif KIND == "load_descriptor":
            os.open(os.devnull, os.O_RDONLY)
        elif KIND == "mapped":
            with open(AMOUNT, "rb") as file:
                self.mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            self.mapped[:: mmap.PAGESIZE]
        elif KIND == "address":
            with open("addresses", "a") as file:
                print(LIBC.malloc(int(AMOUNT)), START, file=file)
        elif KIND == "load_thread":
            threading.Thread(target=threading.Event().wait, daemon=True).start()

    def run(self, names, inputs):
        started = time.thread_time()
        outputs = super().run(names, inputs)
        Session.count += 1
        if KIND == "slower" or (KIND == "slow_start" and Session.count <= AMOUNT):
            until = started + (time.thread_time() - started) * (1 + AMOUNT if KIND == "slower" else 3)
            while time.thread_time() < until:
                pass
        elif KIND == "malloc":
            malloc(int(AMOUNT))
        elif KIND == "objects":
            KEPT["chain"] = (KEPT.get("chain"), [bytes(200) for _ in range(int(AMOUNT))])
        elif KIND == "mmap":
            KEPT["chain"] = (KEPT.get("chain"), touched(int(AMOUNT)))
        elif KIND == "shared":
            KEPT["chain"] = (KEPT.get("chain"), touched(int(AMOUNT), mmap.MAP_SHARED))
        elif KIND == "descriptor" and Session.count % AMOUNT == 0:
            os.open(os.devnull, os.O_RDONLY)
        elif KIND == "thread" and Session.count % AMOUNT == 0:
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        elif KIND == "cache" and Session.count <= AMOUNT:
            malloc(100_000)
        elif KIND == "spike" and Session.count == 1:
            touched(int(AMOUNT) << 20).close()
        elif KIND == "by_width":
            misbehave(next(iter(inputs.values())).shape[-1])
        elif KIND == "blurt":
            print("the token is", os.environ["SERVICE"], flush=True)
            raise RuntimeError(f"{os.environ['SERVICE']} was refused")
        elif KIND == "segfault" or (KIND == "late_segfault" and Session.count > AMOUNT):
            ctypes.string_at(0)
        elif KIND == "killed_once" and not os.path.exists("killed"):
            open("killed", "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        elif KIND == "hang" or (KIND == "wait" and os.path.exists("hold")):
            with open("waiting", "w") as file:
                file.write(str(os.getpid()))
            while KIND == "hang" or os.path.exists("hold"):
                time.sleep(0.05)
        elif KIND == "hog":
            while True:
                KEPT[len(KEPT)] = touched(16 << 20)
        elif KIND == "hold" and not KEPT:
            KEPT["held"] = touched(int(AMOUNT) << 20)
        return outputs


class SharedSession(onnxruntime.InferenceSession):
    """Its faults show only with several callers. AMOUNT is a wait in each run, which needs no free core."""

    lock = threading.Lock() if KIND == "lock" else contextlib.nullcontext()

    def run(self, names, inputs):
        with self.lock:
            outputs = self.last = super().run(names, inputs)
            if AMOUNT:
                time.sleep(AMOUNT)
        return self.last if KIND == "crossed" else outputs


onnxruntime.InferenceSession = SharedSession if KIND in ("waits", "lock", "crossed") else Session
