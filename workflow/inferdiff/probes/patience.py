"""How long to wait for a load or an inference. Once a version has hung, the wait follows the baseline's own time."""

from pathlib import Path

from msgspec import Struct

from inferdiff.files import digest, read_if_whole, write_record
from inferdiff.records.measurement import Measurement
from inferdiff.records.task import Subject

LEAST_WAIT_S = 2
_TIMES_THE_USUAL = 20


class _Hang(Struct):
    confirmed: bool
    usual_s: float  # the longest load or inference that this version did finish


class Patience(Struct):
    baseline_results: list[str] = []
    folder: Path | None = None  # where the jobs of a run tell each other of hangs
    own: dict[str, _Hang] = {}
    baseline_s: float | None = None

    def _name(self, subject: Subject) -> str:
        """Other threads and switches do not earn a version new patience."""
        return digest(subject.environment, subject.variables, subject.model, subject.target)

    def _hang(self, subject: Subject) -> _Hang | None:
        name = self._name(subject)
        return self.own.get(name) or (read_if_whole(self.folder / name, _Hang) if self.folder else None)

    def has_hung(self, subject: Subject) -> bool:
        return self._hang(subject) is not None

    def note_hang(self, subject: Subject, usual_s: float) -> bool:
        """Returns whether it is confirmed. Two jobs that time out side by side confirm nothing: one has to twice."""
        name, earlier = self._name(subject), self._hang(subject) or _Hang(False, 0)
        self.own[name] = hang = _Hang(earlier.confirmed or name in self.own, max(usual_s, earlier.usual_s))
        if self.folder:
            write_record(self.folder / name, hang)
        return hang.confirmed

    def seconds(self, subject: Subject, limit_s: float, usual_s: float, may_never_end: bool = False) -> float:
        """A program that `may_never_end` on any version does not get the whole limit again from every probe."""
        if (hang := self._hang(subject)) is None:
            return limit_s
        if self.baseline_s is None:
            stored = (read_if_whole(Path(path), Measurement) for path in self.baseline_results)
            self.baseline_s = max((one.usage.longest_s for one in stored if one and one.status == "ok"), default=None)
        if self.baseline_s is None and not may_never_end:
            return limit_s
        return min(limit_s, max(LEAST_WAIT_S, _TIMES_THE_USUAL * max(self.baseline_s or 0, hang.usual_s, usual_s)))
