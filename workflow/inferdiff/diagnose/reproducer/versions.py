"""The versions that a reproducer is tried on: the narrowest pair that is known, and the newest release."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, structs
from packaging.version import Version

from inferdiff import locations
from inferdiff.diagnose import reported
from inferdiff.envs import installed, provide, releases
from inferdiff.envs.installed import InstallRecord
from inferdiff.envs.lock import Request, find_lock
from inferdiff.errors import UnavailableError
from inferdiff.files import read_if_whole, read_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.launch import JobContext, Launch, prepare
from inferdiff.records.explanation import Bisection
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.task import Subject


class Side(Struct):
    label: str  # as the config names it
    launch: Launch
    record: InstallRecord
    ignored_options: list[str] = []

    @property
    def release(self) -> str | None:
        """Its number, if it is a published release."""
        request, lock = self.record.request, self.record.lock
        if lock is None or request.kind != "release":
            return None
        number = lock.packages.get(FRAMEWORKS[request.framework].package_for(request.cuda))
        return releases.short(Version(number)) if number else None

    @property
    def name(self) -> str:
        return self.release or self.label


Pair = tuple[Side, Side]


def _side(context: JobContext, label: str, subject: Subject, ignored_options: list[str]) -> Side:
    record = read_record(Path(subject.environment), InstallRecord)
    return Side(label, prepare(context, reported.with_secrets(subject)), record, ignored_options)


def _in_environment(side: Side, label: str, environment: str) -> Side:
    subject = structs.replace(side.launch.subject, environment=environment)
    return _side(side.launch.context, label, subject, side.ignored_options)


def _of_finding(context: JobContext, findings: Findings, finding: Finding) -> Pair:
    def side(version: str) -> Side:
        measured = reported.measurement(reported.case_of(findings, finding, version))
        return _side(context, version, measured.origin.settings, measured.in_effect.ignored_options)

    return side(finding.baseline), side(finding.candidate)


def _subject_matter(record: Finding | Bisection) -> tuple[str, ...]:
    return record.model, record.framework, record.target, record.aspect


def _bisected(finding: Finding, own: Pair) -> Iterator[Pair]:
    ends = [Version(side.release) for side in own if side.release]
    stored = (read_if_whole(path, Bisection) for path in sorted(locations.BISECTIONS.glob("*.json")))
    for bisection in stored if len(ends) == len(own) else ():
        if bisection and _subject_matter(bisection) == _subject_matter(finding):
            names = [bisection.last_good, bisection.first_bad]
            within = all(min(ends) <= Version(name) <= max(ends) for name in names)
            kept = [path for path in bisection.environments if Path(path).exists()]
            if within and len(kept) == len(own) and names != [side.release for side in own]:
                yield _in_environment(own[0], names[0], kept[0]), _in_environment(own[1], names[1], kept[1])


def pairs(context: JobContext, findings: Findings, finding: Finding) -> Iterator[Pair]:
    """The narrowest first: what `bisect` found, then closer versions of the same report, then the finding's own."""
    own = _of_finding(context, findings, finding)
    yield from _bisected(finding, own)
    order = findings.versions[finding.framework].index
    alike = [other for other in findings.findings if _subject_matter(other) == _subject_matter(finding)]
    for other in alike:
        within = order(finding.baseline) <= order(other.baseline) < order(other.candidate) <= order(finding.candidate)
        if other.verdict == "regressed" and other is not finding and within:
            yield _of_finding(context, findings, other)
    yield own


def locked_number(framework: str, release: str) -> str:
    """The shorter number that already has a lock for this release, if one has, so that its results are reused."""
    shorter = release.rpartition(".")[0]
    lock = find_lock(Request(framework, "release", f"{framework}-{shorter}"))
    locked = lock and lock.packages.get(FRAMEWORKS[framework].package)
    return shorter if locked and releases.short(Version(locked)) == release else release


def newest_release(framework: str) -> str:
    """Raises UserError where the package index cannot be reached."""
    return releases.short(releases.find(FRAMEWORKS[framework].package, "latest", framework))


def on_release(side: Side, release: str) -> Side:
    """The same model and settings on another release, which is installed if need be."""
    framework = side.launch.subject.framework
    number = locked_number(framework, release)
    request = Request(framework, "release", f"{framework}-{number}", number)
    record = provide.fetch(request, side.record.installer, framework)
    if record.unavailable:
        raise UnavailableError(record.unavailable)
    return _in_environment(side, release, installed.path(record))
