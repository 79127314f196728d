from inferdiff.frameworks.framework import Framework

FRAMEWORK = Framework(title="Toy", package="toy", module="toy", formats=("onnx",), targets=("cpu",))
