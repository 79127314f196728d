"""Makes a real CPU build of a framework answer as one on a GPU would. It runs inside that build's environment.

The framework's calls, classes, logs and profiles stay its own. Only the words that name the device are changed.
"""

import ctypes
import json
import os
import sys
import types

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
gpu = types.SimpleNamespace()


def set_gpu(**answers):
    usual = {
        "built": True,
        "count": 1,
        "compatible": True,
        "on_cpu": (),  # the operators that fall back
        "works": True,  # whether an inference really waits for the GPU
        "says": "",
        "load_error": None,
        "run_error": None,
        "started": True,
    }
    vars(gpu).update(usual, **answers)


def _run_kernel(error_class):
    if gpu.run_error:
        raise error_class(gpu.run_error)
    if gpu.works:
        ctypes.CDLL("libcuda.so.1").stand_in_kernel()


def fake_onnxruntime():
    import onnxruntime

    class Session(onnxruntime.InferenceSession):
        def __init__(self, path, options, providers):
            (name, self.given), fallback = providers
            assert (name, fallback) == (CUDA, CPU)
            self.faking = False
            if "unheard_of" in self.given:
                print('EP Error: Unknown provider option: "unheard_of". Falling back.')
            if gpu.load_error:
                raise RuntimeError(gpu.load_error)
            print(gpu.says)
            super().__init__(path, options, providers=[(CPU, {})])
            self.faking = "unheard_of" not in self.given

        def get_providers(self):
            return [CUDA] * (self.faking and gpu.started) + super().get_providers()

        def get_provider_options(self):
            return {**super().get_provider_options(), CUDA: self.given}

        def run(self, *arguments):
            _run_kernel(RuntimeError)
            return super().run(*arguments)

        def end_profiling(self):
            path = super().end_profiling()
            with open(path) as file:
                events = json.load(file)
            for event in events:
                if event["args"].get("provider") == CPU and event["args"]["op_name"] not in gpu.on_cpu:
                    event["args"]["provider"] = CUDA
            with open(path, "w") as file:
                json.dump(events, file)
            return path

    onnxruntime.InferenceSession = Session
    onnxruntime.get_available_providers = lambda: [CUDA] * gpu.built + [CPU]


def fake_opencv():
    import cv2

    from inferdiff.worker.adapter import captured_log

    def on_gpu(text):
        return not any(operator in text for operator in gpu.on_cpu)

    class Net:
        def __init__(self, net):
            self.net = net

        def __getattr__(self, name):
            return getattr(self.net, name)

        def setPreferableBackend(self, backend):
            assert backend == cv2.dnn.DNN_BACKEND_CUDA

        def setPreferableTarget(self, target):
            self.target = target

        def forward(self, names):
            _run_kernel(cv2.error)
            log = [gpu.says]
            with captured_log(log, echo=False):
                outputs = self.net.forward(names)
            print("\n".join(line.replace("-> CPU", "-> CUDA") if on_gpu(line) else line for line in log))
            return outputs

        def getLayer(self, number):
            layer = self.net.getLayer(number)
            target = self.target if on_gpu(layer.type) else layer.preferableTarget
            return types.SimpleNamespace(type=layer.type, preferableTarget=target)

        def dump(self):
            lines = self.net.dump().splitlines()
            return "\n".join(line.replace("OCV/CPU", "CUDA/CUDA") if on_gpu(line) else line for line in lines)

    for owner, name in ((cv2, "cuda_DeviceInfo"), (cv2.cuda, "DeviceInfo")):
        if hasattr(getattr(owner, name, None), "isCompatible"):
            setattr(owner, name, lambda number: types.SimpleNamespace(isCompatible=lambda: gpu.compatible))
    build, read = cv2.getBuildInformation(), cv2.dnn.readNetFromONNX
    cv2.getBuildInformation = lambda: build + "NVIDIA CUDA: YES\ncuDNN: YES" * gpu.built
    cv2.cuda.getCudaEnabledDeviceCount = lambda: gpu.count
    cv2.dnn.readNetFromONNX = lambda *files, **engine: (Net if gpu.started else lambda net: net)(read(*files, **engine))


def trace_lines(seen):
    """Collects in `seen` the lines that run in the adapters, by the name of their file."""

    def trace(frame, event, argument):
        name = os.path.basename(frame.f_code.co_filename)
        if not name.startswith("adapter") or "frameworks" not in frame.f_code.co_filename:
            return None
        seen.setdefault(name, set()).add(frame.f_lineno)
        return trace

    sys.settrace(trace)
