"""YOLOv3's architecture at 416×416, in Darknet's format, with random weights."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

_ANCHORS = "10,13, 16,30, 33,23, 30,61, 62,45, 59,119, 116,90, 156,198, 373,326"
_CLASSES = 80


class _Network:
    def __init__(self, weights: BinaryIO) -> None:
        self.weights = weights
        self.random = np.random.default_rng(3)
        self.sections = ["[net]\nbatch=1\nwidth=416\nheight=416\nchannels=3"]
        self.channels = [3]  # the input's, then each layer's

    @property
    def last(self) -> int:
        return len(self.channels) - 2

    def add(self, kind: str, channels: int | None = None, **options: object) -> None:
        self.sections.append("\n".join([f"[{kind}]", *(f"{key}={value}" for key, value in options.items())]))
        self.channels.append(channels or self.channels[-1])

    def convolution(self, filters: int, size: int, stride: int = 1, gain: float = 1, head: bool = False) -> None:
        fan_in = self.channels[-1] * size * size
        parts = [self.random.normal(0, 0.05, filters)]
        if not head:
            parts += [np.full(filters, gain), np.zeros(filters), np.ones(filters)]  # scale, mean, variance
        for part in parts:
            self.weights.write(part.astype("<f4").tobytes())
        kernel = self.random.random(filters * fan_in, np.float32) - np.float32(0.5)
        self.weights.write((kernel * np.float32(np.sqrt((3 if head else 22) / fan_in))).tobytes())
        options = {"activation": "linear"} if head else {"batch_normalize": "1", "activation": "leaky"}
        self.add("convolutional", filters, filters=filters, size=size, stride=stride, pad=1, **options)

    def route(self, *layers: int) -> None:
        self.add("route", sum(self.channels[layer + 1] for layer in layers), layers=",".join(map(str, layers)))


def _backbone(net: _Network) -> list[int]:
    net.convolution(32, 3)
    ends = []
    for filters, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        net.convolution(filters, 3, stride=2)
        for _ in range(blocks):
            net.convolution(filters // 2, 1)
            net.convolution(filters, 3, gain=0.2)  # or 23 sums in a row would overflow the box sizes
            net.add("shortcut", **{"from": -3}, activation="linear")
        ends.append(net.last)
    return ends


def write(path: Path) -> None:
    with path.with_suffix(".weights").open("wb") as weights:
        weights.write(struct.pack("<3iq", 0, 2, 0, 0))
        net = _Network(weights)
        ends = _backbone(net)
        for filters, mask, skip in ((512, "6,7,8", ends[3]), (256, "3,4,5", ends[2]), (128, "0,1,2", None)):
            for _ in range(3):
                net.convolution(filters, 1)
                net.convolution(filters * 2, 3)
            net.convolution(3 * (5 + _CLASSES), 1, head=True)
            # By default, scores under a threshold become 0, which turns rounding into large differences.
            net.add("yolo", mask=mask, anchors=_ANCHORS, classes=_CLASSES, num=9, thresh=0)
            if skip:
                net.route(net.last - 3)
                net.convolution(filters // 2, 1)
                net.add("upsample", stride=2)
                net.route(net.last, skip)
    path.write_text("\n\n".join(net.sections) + "\n", newline="\n")
