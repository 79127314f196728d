"""What the layers probe stores."""

from msgspec import Struct

from inferdiff.records.measurement import Measurement


class Layer(Struct):
    name: str
    operator: str
    samples_s: list[float]


class Layers(Measurement, kw_only=True):
    layers: list[Layer] = []
