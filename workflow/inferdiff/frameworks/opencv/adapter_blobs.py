"""Converts between the arrays that a model declares and those that OpenCV takes and gives."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from inferdiff.worker.adapter import UnavailableError, as_array


class _Tensor(np.ndarray):
    """What `cv2.Mat` is, for builds without OpenCV's Python loader, which defines that class."""

    wrap_channels = False


def _reshaped_inside(array: Any) -> Any:
    """Before 4.5.4, no array becomes a 3-D matrix. A network can return one, which then stays in OpenCV's hands."""
    shape = " ".join(f"dim: {size}" for size in array.shape)
    text = f'input: "x" layer {{name: "y" type: "Reshape" bottom: "x" top: "y" reshape_param {{shape {{{shape}}}}}}}'
    try:
        net = cv2.dnn.readNetFromCaffe(np.frombuffer(text.encode(), np.uint8))
        net.setInput(array[None].astype(np.float32))  # as these releases do with every input
        return net.forward([cv2.UMat()], "y")[0]
    except cv2.error as error:
        raise UnavailableError(f"OpenCV {cv2.__version__} cannot be given a 3-D input from Python: {error}") from None


def _three_dimensional(array: Any) -> Any:
    """A bare 3-D array would be read as an image with channels, sometimes in silence."""
    if hasattr(cv2, "Mat"):
        return cv2.Mat(array, wrap_channels=False)
    if hasattr(cv2, "_registerMatType"):
        cv2._registerMatType(_Tensor)
        return array.view(_Tensor)
    return _reshaped_inside(array)


def as_blob(name: str, value: Any, model_format: str) -> Any:
    if isinstance(value, list) or value.dtype.kind in "USO":
        raise TypeError(f"OpenCV takes only tensors of numbers, and the input `{name}` is not one.")
    if model_format == "tflite" and value.ndim == 4:  # the file has its channels last, and OpenCV wants them first
        return np.ascontiguousarray(value.transpose(0, 3, 1, 2))
    return _three_dimensional(value) if value.ndim == 3 else value


def from_blob(value: Any, model_format: str) -> Any:
    array = as_array(value)
    return np.ascontiguousarray(array.transpose(0, 2, 3, 1)) if model_format == "tflite" and array.ndim == 4 else array
