"""Seeded generators of the built-in models."""

from pathlib import Path


def write(name: str, path: Path) -> None:
    if name == "yolov3":
        from inferdiff.workloads.generators import yolov3

        yolov3.write(path)
    elif name == "classifier":
        from inferdiff.workloads.generators import classifier

        classifier.write(path)
    else:
        from inferdiff.workloads.generators import small

        model = small.reducemean() if name == "reducemean" else small.prelu(flat=name == "prelu_flat")
        path.write_bytes(model.SerializeToString())
