"""Makes a real CPU build of a framework answer as one on a GPU would. It runs inside that build's environment.

The framework's calls, classes, logs and profiles stay its own. Only the words that name the device are changed.
"""

import contextlib
import ctypes
import json
import os
import sys
import types

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
WITH_CUDA = "NVIDIA CUDA: YES\n  NVIDIA GPU arch: 61 86\n  NVIDIA PTX archs: 86\ncuDNN: YES"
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
        "first_error": None,  # of the provider's start, after which a second session does start
        "retries_on_cuda": False,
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
        """The release's own constructor decides what follows an error of the provider."""

        def _create_inference_session(self, providers, *_):
            self.faking, self.captured = False, {}
            self.given = providers[0][1] if isinstance(providers[0], tuple) else {}
            self._fallback_providers = [CUDA, CPU] if gpu.retries_on_cuda else [CPU]
            if "unheard_of" in self.given:
                raise RuntimeError('Unknown provider option: "unheard_of".')
            if self.given.get("cudnn_conv_algo_search", "DEFAULT").islower():
                raise RuntimeError('Failed to parse provider option "cudnn_conv_algo_search": Failed to map enum name')
            if gpu.load_error or (gpu.first_error and isinstance(providers[0], tuple)):
                raise RuntimeError(gpu.load_error or gpu.first_error)
            print(gpu.says)
            super()._create_inference_session([CPU], None)
            self.faking = providers != [CPU]

        def get_providers(self):
            return [CUDA] * (self.faking and gpu.started) + super().get_providers()

        def get_provider_options(self):
            return {**super().get_provider_options(), CUDA: self.given}

        def run(self, *arguments):
            _run_kernel(RuntimeError)
            assert self.given.get("enable_cuda_graph") != "1", "a replay would ignore these inputs"
            return super().run(*arguments)

        def run_with_iobinding(self, binding, options):
            """As a replay does, it uses the binding of the graph's first run, whichever it is given."""
            _run_kernel(RuntimeError)
            graph = "0"
            with contextlib.suppress(RuntimeError, AttributeError):
                graph = options.get_run_config_entry("gpu_graph_id")
            super().run_with_iobinding(self.captured.setdefault(graph, binding), options)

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
    make, bind = onnxruntime.OrtValue.ortvalue_from_numpy, onnxruntime.IOBinding.bind_output
    onnxruntime.OrtValue.ortvalue_from_numpy = lambda array, device, number: make(array.copy())
    onnxruntime.IOBinding.bind_output = lambda binding, name, device, number: bind(binding, name)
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
    cv2.getBuildInformation = lambda: build + WITH_CUDA * gpu.built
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
