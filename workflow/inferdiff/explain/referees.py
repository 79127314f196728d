"""Asks others what a model's outputs should be, and weighs their answers."""

import json
import subprocess
import sys

import msgspec

from inferdiff import locations
from inferdiff.envs import install, installed, provide
from inferdiff.envs.lock import Request, find_lock
from inferdiff.errors import UserError
from inferdiff.files import is_complete
from inferdiff.host import processes
from inferdiff.judge import words
from inferdiff.measure import outputs
from inferdiff.measure.launch import JobContext, Launch, prepare
from inferdiff.measure.process import ProbeError
from inferdiff.records.explanation import Opinion
from inferdiff.records.finding import Finding
from inferdiff.records.outputs import OutputRun, Outputs
from inferdiff.records.referees import Refereed
from inferdiff.records.task import Subject, Task
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors
from inferdiff.store.tensors import read_outputs

_REFERENCE_TIMEOUT_S = 90
# Shipped environments, for a plan that has no other framework.
_STAND_BY = (("onnxruntime", "1.32"), ("openvino", "2024.6"), ("opencv", "4.8"))


def _reference(launch: Launch) -> Opinion:
    """In a process of its own, as it can take hours and all memory."""
    opinion = Opinion("ONNX's reference evaluator")
    command = [sys.executable, "-P", "-m", "inferdiff.explain.reference"]
    try:
        done = processes.run(command, stdin=json.dumps([launch.path, launch.inputs]), timeout_s=_REFERENCE_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        opinion.message = f"it took more than {_REFERENCE_TIMEOUT_S} s"
        return opinion
    if done.returncode:
        opinion.message = processes.last_lines(done.stderr, 1)
    else:
        opinion.outputs = msgspec.json.decode(done.stdout.splitlines()[-1], type=OutputRun)
    return opinion


def _other_framework(launch: Launch, others: dict[str, Subject]) -> Opinion:
    context, own = launch.context, launch.subject
    opinion = Opinion("another framework", message="none is installed where this job ran")
    for label, other in others.items():
        try:
            return Opinion(words.version(*label.split(" ", 1)), outputs.run(prepare(context, other))[0])
        except ProbeError as error:
            opinion.message = words.first_line(error.message)
    for framework, version in (pair for pair in _STAND_BY if pair[0] != own.framework):
        request = Request(framework, "release", f"{framework}-{version}", version)
        lock = find_lock(request)
        if context.cluster and not (lock and is_complete(install.prefix_of(lock, context.installer))):
            continue
        try:
            record = provide.fetch(request, context.installer, str(locations.SHIPPED))
            subject = Subject(framework, "cpu", own.model, installed.path(record), 1, {}, {})
            return Opinion(words.version(framework, version), outputs.run(prepare(context, subject))[0])
        except (ProbeError, UserError) as error:
            opinion.message = words.first_line(str(error))
    return opinion


def run(context: JobContext, task: Task) -> Refereed:
    baseline = prepare(context, task.subjects["baseline"])
    others = {label: subject for label, subject in task.subjects.items() if label not in ("baseline", "candidate")}
    if "opinions" not in task.aspects or baseline.model.format != "onnx":
        return Refereed()
    return Refereed(opinions=[_reference(baseline), _other_framework(baseline, others)])


def _side(truth: tensors.Arrays, sides: list[list[OutputRun]], allowed: tensors.Allowance) -> list[bool]:
    """Which versions match. Shapes and types count only where values cannot tell them apart."""
    for loosely in (True, False):
        right = [
            all(tensors.agree(tensors.compare(truth, read_outputs(run), allowed, loosely=loosely)) for run in runs)
            for runs in sides
        ]
        if not all(right):
            break
    return right


def weigh(
    opinions: list[Opinion], names: tuple[str, str], sides: list[list[OutputRun]], allowed: tensors.Allowance
) -> tuple[bool, str]:
    """Whether the candidate is the right one: some referee must side with it, and none with the baseline."""
    votes = [0, 0]
    said = []
    for opinion in opinions:
        if opinion.outputs is None:
            said.append(f"{opinion.referee} could not run it ({words.first_line(opinion.message, 120)})")
            continue
        right = _side(read_outputs(opinion.outputs), sides, allowed)
        if sum(right) == 1:
            votes[right.index(True)] += 1
        whom = names[right.index(True)] if sum(right) == 1 else "both" if any(right) else "neither"
        said.append(f"{opinion.referee} agrees with {whom}")
    winner = names[bool(votes[1])] if votes.count(0) == 1 else None
    return winner == names[1], f"{f'{winner} is right' if winner else 'Which is right stays open'}: {'; '.join(said)}."


def apply(finding: Finding, refereed: Refereed, measured: tuple[Outputs, Outputs], tolerance: Tolerance) -> None:
    if refereed.opinions:
        names, allowed = (finding.baseline, finding.candidate), tensors.allowance(tolerance, *measured)
        corrected, said = weigh(refereed.opinions, names, [side.runs for side in measured], allowed)
        finding.notes.append(said)
        if corrected:
            finding.verdict, finding.command = "improved", None
            finding.summary += f" {finding.candidate} corrects a wrong result."
