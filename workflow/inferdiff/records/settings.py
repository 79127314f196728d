"""The settings that results and reports record, and the kinds of value that settings have."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1, le=2**31)]
Dimension = Annotated[int, Meta(ge=0, le=2**31)]
Share = Annotated[float, Meta(ge=0, le=100)]
Positive = Annotated[float, Meta(gt=0)]
NotNegative = Annotated[float, Meta(ge=0)]


def doc(text: str) -> Meta:
    return Meta(description=text)


class Limits(Struct):
    timeout_s: Annotated[Positive, doc("For one load or inference.")] = 600.0
    memory_mb: Annotated[Count | None, doc("For one probe process, in MiB. By default, what the machine has free.")] = (
        None
    )


class Sources(msgspec.Struct):
    """What `--configfile` and `--config` gave."""

    files: list[str] = []
    overrides: dict[str, Any] = {}
