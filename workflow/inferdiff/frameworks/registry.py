"""The frameworks that inferdiff knows. To add one, add its folder and a line with its name."""

from importlib import import_module

from inferdiff.frameworks.framework import Framework

_NAMES = (
    "onnxruntime",
    "openvino",
    "opencv",
)
FRAMEWORKS: dict[str, Framework] = {
    name: import_module(f"inferdiff.frameworks.{name}.description").FRAMEWORK for name in _NAMES
}

# The frameworks above are in the order in which they are asked to serve as a reference.
STAND_BY = tuple((name, known.stand_by) for name, known in FRAMEWORKS.items() if known.stand_by)
LAYER_DECORATIONS = "|".join(pattern for known in FRAMEWORKS.values() for pattern in known.layer_decorations)
# For any Python that we start, since a user's own may import a framework as it starts.
TELEMETRY_OFF = {name: value for known in FRAMEWORKS.values() for name, value in known.variables.items()}
