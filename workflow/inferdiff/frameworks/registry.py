"""The frameworks that inferdiff knows. To add one, add its folder and its name."""

from importlib import import_module

from inferdiff.frameworks.framework import Framework

_NAMES = ("opencv", "onnxruntime", "openvino")
FRAMEWORKS: dict[str, Framework] = {
    name: import_module(f"inferdiff.frameworks.{name}.description").FRAMEWORK for name in _NAMES
}
