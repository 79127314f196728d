"""What is measured."""

from msgspec import Struct

from inferdiff.records.names import Options, SwitchValue


class Subject(Struct):
    """One model in one environment, with all its settings."""

    framework: str
    target: str
    model: str  # the path of its receipt
    environment: str  # the same
    threads: int
    switches: dict[str, SwitchValue]
    variables: dict[str, str]
    fingerprint: str | None = None  # of the files that `variables` name
    options: Options = {}
