"""Operators that resample images, work on boxes, or transform signals."""

import math
from typing import Any

import numpy as np

from inferdiff.hunt.generator.graph import FLOAT, INT64, UNKNOWN, Graph, UnfitError, Value
from inferdiff.hunt.generator.recipes import IMAGES, NO_INPUT, recipe


@recipe("Resize", IMAGES, weight=6)
@recipe("Upsample", (4,))
def _resize(graph: Graph, operator: str, x: Value) -> Value:
    modern = graph.opset >= 11
    modes = ["nearest"] + ["linear"] * (x.dtype.kind == "f") + ["cubic"] * (modern and x.rank == 4 and graph.odd())
    mode = graph.pick(modes) if x.dtype.kind == "f" else "nearest"
    # Nearest neighbours jump, so their factors are exact in binary. Old opsets define only whole factors well.
    choices: tuple[float, ...] = (2, 2, 4, 0.5, 1) if mode == "nearest" else (2, 2, 3, 0.5, 1.5, 0.75, 1)
    choices = choices if modern else (2, 2, 1)
    factors = [graph.pick(choices)] * (x.rank - 2) if not graph.odd() else [graph.pick(choices) for _ in x.shape[2:]]
    if any(side * factor % 1 for side, factor in zip(x.shape[2:], factors, strict=True)) and mode == "nearest":
        raise UnfitError("the factor would not be exact")
    shape = (*x.shape[:2], *(int(side * factor) for side, factor in zip(x.shape[2:], factors, strict=True)))
    if min(shape) < 1 or math.prod(shape) > max(9 * x.size, 20_000):
        raise UnfitError("the result would be empty or huge")
    scales = np.array([1, 1, *factors], FLOAT)
    if not modern:
        return graph.node(operator, x, scales=scales, mode=mode, gives=shape)
    arguments: dict[str, Any] = {"sizes": list(shape)} if graph.chance() else {"scales": scales}
    if graph.opset < 13:  # these were not optional yet
        arguments = dict.fromkeys(("roi", "scales"), graph.constant([], FLOAT)) | arguments
    transforms = ["half_pixel", "asymmetric", "pytorch_half_pixel"] + ["align_corners"] * (mode != "nearest")
    if mode == "nearest":
        arguments["nearest_mode"] = graph.usually("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    elif graph.has(operator, "antialias") and graph.odd():
        arguments["antialias"] = 1
    if min(shape[2:]) == 1:
        transforms = transforms[:2]
    return graph.node(operator, x, mode=mode, coordinate_transformation_mode=graph.pick(transforms), **arguments)


@recipe("GridSample", (4,), weight=2)
def _grid_sample(graph: Graph, operator: str, x: Value) -> Value:
    grid = graph.input((x.shape[0], *graph.pick((x.shape[2:], (graph.side(), graph.side()))), 2), x.dtype, (-1.2, 1.2))
    return graph.node(operator, x, grid, mode=("" if graph.opset >= 20 else "bi") + graph.usually("linear", "cubic"))


@recipe("AffineGrid", NO_INPUT)
def _affine_grid(graph: Graph, operator: str, _: Value) -> Value:
    rank = graph.usually(2, 3)
    theta = graph.input((graph.between(1, 2), rank, rank + 1))
    return graph.node(operator, theta, size=[theta.shape[0], 1, *(graph.side() + 1 for _ in range(rank))])


@recipe("Col2Im", NO_INPUT)
def _columns_to_image(graph: Graph, operator: str, _: Value) -> Value:
    block, stride, steps = graph.between(1, 3), graph.between(1, 2), [graph.side(), graph.side()]
    columns = graph.operand((1, graph.channels() * block**2, math.prod(steps)), live=1)
    image = [(count - 1) * stride + block for count in steps]
    return graph.node(operator, columns, image_shape=image, block_shape=[block] * 2, strides=[stride] * 2)


def _boxes(graph: Graph, count: int, side: float) -> Any:
    corners = graph.values((count, 2), FLOAT, (0, side / 2))
    return np.concatenate([corners, corners + graph.values((count, 2), FLOAT, (side / 8, side / 2))], 1)


@recipe("RoiAlign", (4,), weight=1.5)
def _roi_align(graph: Graph, operator: str, x: Value) -> Value:
    count = graph.side()
    boxes = graph.live(_boxes(graph, count, min(x.shape[2:])).astype(x.dtype))
    images = graph.operand((count,), INT64, (0, x.shape[0] - 1))
    sizes: dict[str, Any] = {name: graph.between(1, 7) for name in ("output_height", "output_width")}
    return graph.node(operator, x, boxes, images, sampling_ratio=graph.between(0, 2), **sizes)


@recipe("MaxRoiPool", (4,))
def _roi_pool(graph: Graph, operator: str, x: Value) -> Value:
    boxes = np.pad(np.floor(_boxes(graph, graph.side(), min(x.shape[2:]))), ((0, 0), (1, 0)))
    return graph.node(operator, x, graph.live(boxes.astype(x.dtype)), pooled_shape=[graph.pick((1, 2, 4))] * 2)


@recipe("NonMaxSuppression", NO_INPUT, last_only=True, weight=1.5)
def _suppress(graph: Graph, operator: str, _: Value) -> Value:
    count = graph.width()
    return graph.node(
        operator,
        graph.live(_boxes(graph, count, 100)[None]),
        graph.input((1, graph.between(1, 3), count), FLOAT, (0, 1)),
        max_output_boxes_per_class=[graph.between(1, 50)],
        iou_threshold=np.array([graph.pick((0.3, 0.5, 0.7))], FLOAT),
        score_threshold=graph.pick((None, np.array([0.4], FLOAT))),
        gives=(UNKNOWN, 3),
    )


@recipe("DFT", NO_INPUT)
def _fourier(graph: Graph, operator: str, _: Value) -> Value:
    parts, inverse = graph.between(1, 2), graph.chance(0.3)
    signal = graph.input((graph.between(1, 3), min(graph.width(), 512) + graph.chance(0.2), parts))
    return graph.node(operator, signal, axis=1, inverse=int(inverse), onesided=int(parts == 1 and not inverse))


@recipe("STFT", NO_INPUT)
def _short_time_fourier(graph: Graph, operator: str, _: Value) -> Value:
    frame = graph.pick((4, 8, 12, 32))
    signal = graph.input((1, frame + graph.width(), 1))
    taper = graph.operand((frame,), within=(0, 1)) if graph.chance() else None
    step = graph.constant(graph.between(1, frame), INT64)
    return graph.node(operator, signal, step, taper, graph.constant(frame, INT64), onesided=graph.between(0, 1))


@recipe("BlackmanWindow HammingWindow HannWindow", NO_INPUT)
def _taper(graph: Graph, operator: str, _: Value) -> Value:
    signal = graph.input((graph.width() + 2,), FLOAT)
    return graph.node("Mul", signal, graph.node(operator, size=signal.size, gives=signal.shape))


@recipe("MelWeightMatrix", NO_INPUT)
def _mel(graph: Graph, operator: str, _: Value) -> Value:
    length, bins = graph.pick((16, 64, 400)), graph.between(2, 8)
    spectrum = graph.input((graph.side(), length // 2 + 1), FLOAT)
    counts = [graph.parameter(number) for number in (bins, length, 16_000)]
    edges = [graph.constant(hertz, FLOAT) for hertz in (0, graph.pick((4000, 7600)))]
    return graph.node("MatMul", spectrum, graph.node(operator, *counts, *edges, gives=(length // 2 + 1, bins)))
