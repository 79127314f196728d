"""Asks others what a model's outputs should be: ONNX's reference evaluator, and another framework."""

import json
import subprocess
import sys

import msgspec

from inferdiff import locations, words
from inferdiff.cache import is_complete
from inferdiff.envs import install, installed, provide
from inferdiff.envs.lock import Request, find_lock
from inferdiff.errors import UserError
from inferdiff.frameworks.registry import STAND_BY
from inferdiff.probes.launch import Launch, prepare
from inferdiff.probes.outputs import measure as outputs
from inferdiff.probes.process import ProbeError
from inferdiff.records.outputs import Opinion, OutputRun
from inferdiff.records.task import Subject
from inferdiff.system import processes

_REFERENCE_TIMEOUT_S = 90


def _reference(launch: Launch) -> Opinion:
    """In a process of its own, as it can take hours and all memory."""
    opinion = Opinion("ONNX's reference evaluator")
    command = [sys.executable, "-P", "-m", "inferdiff.diagnose.reference.evaluator"]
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


def _answer(launch: Launch, subject: Subject) -> OutputRun:
    return outputs.run(msgspec.structs.replace(prepare(launch.context, subject), inputs=launch.inputs))


def _other_framework(launch: Launch, others: dict[str, Subject]) -> Opinion:
    context, own = launch.context, launch.subject
    opinion = Opinion("another framework", message="none is installed where this job ran")
    for label, other in others.items():
        try:
            return Opinion(words.version(*label.split(" ", 1)), _answer(launch, other))
        except ProbeError as error:
            opinion.message = words.first_line(error.message)
    for framework, version in (pair for pair in STAND_BY if pair[0] != own.framework):
        request = Request(framework, "release", f"{framework}-{version}", version)
        lock = find_lock(request)
        if context.cluster and not (lock and is_complete(install.prefix_of(lock, context.installer))):
            continue
        try:
            record = provide.fetch(request, context.installer, str(locations.SHIPPED))
            subject = Subject(framework, "cpu", own.model, installed.path(record), 1, {}, {})
            return Opinion(words.version(framework, version), _answer(launch, subject))
        except (ProbeError, UserError) as error:
            opinion.message = words.first_line(str(error))
    return opinion


def ask(launch: Launch, others: dict[str, Subject]) -> list[Opinion]:
    """On the launch's inputs. Without `others`, a shipped environment is installed."""
    return [_reference(launch), _other_framework(launch, others)]
