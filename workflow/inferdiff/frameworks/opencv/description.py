"""OpenCV's package, formats, targets, switches and options."""

from inferdiff.frameworks.framework import EVERYTHING, Framework, Switch, choice, flag
from inferdiff.frameworks.opencv.source_build import SOURCE_BUILD
from inferdiff.frameworks.options import Group

FRAMEWORK = Framework(
    title="OpenCV",
    package="opencv-python-headless",
    module="cv2",
    formats=("onnx", "darknet", "caffe", "tensorflow", "tflite"),
    targets=("cpu", "cuda", "cuda_fp16"),
    one_thread="cv2.setNumThreads(1)",
    switches={
        "winograd": flag("net.enableWinograd({})", ("memory", "time", "correctness"), cuda=False),
        "fusion": flag("net.enableFusion({})", EVERYTHING),
        "engine": Switch(
            choice("engine = cv2.dnn.{}  # an argument of readNet", classic="ENGINE_CLASSIC", new="ENGINE_NEW"),
            ("classic",),
            EVERYTHING,
            cuda=False,
        ),
    },
    options={"engine": Group("choice", "classic", choices=("classic", "new", "auto"))},
    placement_variables={"OPENCV_LOG_LEVEL": "INFO"},
    stand_by="4.8",
    layer_decorations=(r"^onnx_node(_output_\d+)?!",),
    numpy_two="4.10.0.84",
    other_packages=("opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless"),
    source_build=SOURCE_BUILD,
)
