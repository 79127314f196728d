"""How long to wait for a load or an inference. Once a version has hung, the wait follows the baseline's own time."""

from pathlib import Path

from msgspec import Struct

from inferdiff.files import digest, read_if_whole, write_text
from inferdiff.records.measurement import Measurement
from inferdiff.records.task import Subject

LEAST_WAIT_S = 2
TIMES_THE_BASELINE = 20


class Patience(Struct):
    baseline_results: list[str] = []
    folder: Path | None = None  # where the jobs of a run tell each other of hangs
    noted: set[str] = set()
    baseline_s: float | None = None

    def _name(self, subject: Subject, fact: str) -> str:
        """Other threads and switches do not earn a version new patience."""
        return f"{digest(subject.environment, subject.variables, subject.model, subject.target)}.{fact}"

    def _knows(self, subject: Subject, fact: str) -> bool:
        name = self._name(subject, fact)
        return name in self.noted or bool(self.folder and (self.folder / name).exists())

    def has_hung(self, subject: Subject) -> bool:
        return self._knows(subject, "hung") or self._knows(subject, "confirmed")

    def note_hang(self, subject: Subject) -> bool:
        """Returns whether it is confirmed. Two jobs that time out side by side confirm nothing: one has to twice."""
        confirmed = self._name(subject, "hung") in self.noted or self._knows(subject, "confirmed")
        self.noted.add(name := self._name(subject, "confirmed" if confirmed else "hung"))
        if self.folder:
            write_text(self.folder / name, "")
        return confirmed

    def seconds(self, subject: Subject, limit_s: float) -> float:
        if not self.has_hung(subject):
            return limit_s
        if self.baseline_s is None:
            stored = (read_if_whole(Path(path), Measurement) for path in self.baseline_results)
            self.baseline_s = max((one.usage.longest_s for one in stored if one and one.status == "ok"), default=None)
        if self.baseline_s is None:
            return limit_s
        return min(limit_s, max(LEAST_WAIT_S, TIMES_THE_BASELINE * self.baseline_s))
