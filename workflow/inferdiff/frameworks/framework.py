"""What the host needs to know of a framework. The code that drives one is the adapter in its folder."""

from msgspec import Struct

from inferdiff.records.names import Concern, Format, SwitchValue, Target


class Switch(Struct, frozen=True):
    code: dict[SwitchValue, str]  # each value it takes, and the line that sets it
    tries: tuple[SwitchValue, ...]  # the values to try as a way out, mildest first
    concerns: tuple[Concern, ...]
    cuda: bool | None = None  # only on CUDA, or only off it


class Framework(Struct, frozen=True):
    title: str
    package: str
    module: str
    formats: tuple[Format, ...]
    targets: tuple[Target, ...]
    switches: dict[str, Switch]
    builds_from_source: bool = False


def flag(line: str, concerns: tuple[Concern, ...], cuda: bool | None = None) -> Switch:
    return Switch({value: line.format(value) for value in (True, False)}, (False,), concerns, cuda)


def choice(line: str, **values: str) -> dict[SwitchValue, str]:
    return {name: line.replace("{}", value) for name, value in values.items()}


EVERYTHING: tuple[Concern, ...] = ("memory", "time", "correctness", "leak")
