"""The package, formats, targets and switches."""

from inferdiff.frameworks.framework import EVERYTHING, Framework, flag

FRAMEWORK = Framework(
    title="OpenCV",
    package="opencv-python-headless",
    module="cv2",
    formats=("onnx", "darknet", "caffe", "tensorflow", "tflite"),
    targets=("cpu", "cuda", "cuda_fp16"),
    switches={
        "winograd": flag("net.enableWinograd({})", ("memory", "time", "correctness"), cuda=False),
        "fusion": flag("net.enableFusion({})", EVERYTHING),
    },
    builds_from_source=True,
)
