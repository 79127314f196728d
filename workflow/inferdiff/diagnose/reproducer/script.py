"""Writes a reproducer's script with its model and inputs, and runs it to see whether it shows the fault."""

import inspect
import os
import re
import shutil
import subprocess
from pathlib import Path
from statistics import median

import msgspec
import numpy as np
import onnx
from msgspec import Struct

from inferdiff import exits, secrets
from inferdiff.diagnose import reported
from inferdiff.diagnose.reduce import faults
from inferdiff.diagnose.reduce.example import load_feeds
from inferdiff.diagnose.reproducer.rendering import render
from inferdiff.diagnose.reproducer.versions import Pair, Side
from inferdiff.files import write_text
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.leak import compare as leaks
from inferdiff.records.explanation import Subgraph
from inferdiff.records.finding import Case, Finding
from inferdiff.records.names import on_cuda
from inferdiff.stats import parts, sequential, tensors
from inferdiff.system import OS, processes
from inferdiff.system.variables import PATH_VARIABLES
from inferdiff.workloads import ir_file
from inferdiff.workloads.onnx_file import external_data

ROLES = ("baseline", "candidate")
TIMED = sequential.TIME_ASPECTS
_TIMED_ROUNDS = 5
_START_S = 30
_MANY_REPEATS = 1000
_LEAST_LEAKS = {"bytes_per_inference": 64, "bytes_per_load": 8 << 10}  # Less than this is the heap's own unrest.


class Check(Struct, kw_only=True):
    """What the script does, and what it has to see."""

    kind: str  # an aspect, or `import` for a version that cannot be imported
    allowed: tensors.Allowance
    outputs: list[str]  # their names in the whole model
    status: str = "ok"  # the candidate's
    message: str = ""
    ratio: float = 1
    threads: int | None = None  # in place of the versions' own
    repeats: int = 1
    loads: int = 1
    batch: int | None = None
    pause_s: float = 0
    leak: str = "bytes_per_inference"
    fills_memory: bool = False  # with a pattern, so that memory which was never written is not right by luck


class Tried(Struct):
    shows: bool | None  # None where something else went wrong
    printed: list[str]  # by each side


def check_of(
    finding: Finding, cases: list[Case], fault: faults.Fault | None, allowed: tensors.Allowance, pause_s: float
) -> Check:
    baseline, candidate = cases
    outputs = reported.output_names(baseline)
    check = Check(kind=finding.aspect, allowed=allowed, outputs=outputs, ratio=finding.ratio or 1, pause_s=pause_s)
    if finding.aspect == "status":
        check.status, check.message = candidate.status, candidate.message or ""
        if "during the import" in check.message or "cannot be imported" in check.message:
            check.kind = "import"
        elif "limits.memory_mb" in check.message:  # A plain script has no such limit, so it prints the peak.
            check.kind, check.ratio = "peak_memory", 2
    elif finding.aspect == "outputs":
        check.threads = next((difference.threads for difference in finding.outputs if difference.differs), None)
    elif finding.aspect == "peak_memory" and not (finding.interval or finding.worst_sample):
        check.repeats = _MANY_REPEATS  # Another probe met the peak, in a long run.
    elif finding.aspect == "max_batch":
        check.batch = baseline.max_batch
    elif finding.aspect == "leak" and baseline.leak and candidate.leak:
        before, after = leaks.rates_of(baseline.leak), leaks.rates_of(candidate.leak)
        check.leak = next(
            (name for name in after if leaks.is_worse(check.kind, before.get(name, 0), after[name])), check.leak
        )
    if fault:
        check.repeats, check.loads = max(check.repeats, fault.repeats), fault.loads
        if finding.aspect in ("status", "outputs"):
            check.threads = fault.candidate.subject.threads
    if isinstance(fault, faults.Failure) and fault.error:
        check.status, check.message = fault.error.status, fault.error.message
    return check


def settings_of(side: Side) -> tuple[dict[str, str], list[str]]:
    """The variables that a report may show, and the names of those that are secret or name the user's own files."""
    variables = side.launch.subject.variables
    withheld = [name for name in variables if secrets.PLACEHOLDER.search(variables[name]) or name in PATH_VARIABLES]
    withheld += ["PATH"] if "PATH" in variables else []
    return {name: value for name, value in variables.items() if name not in withheld}, withheld


def _copy(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, target)


def _write_model(folder: Path, side: Side, subgraph: Subgraph) -> dict[str, object]:
    """Returns what the templates need to know of it."""
    model = side.launch.model
    files = [Path(name) for name in (subgraph.path, side.launch.weights) if name]
    names = ["model.onnx"] if model.format == "onnx" else [f"model{file.suffix.lower()}" for file in files]
    for name, file in zip(names, files, strict=False):
        _copy(file, folder / name)
    plain_outputs = True
    if model.format == "onnx":
        for name in external_data(subgraph.path, subgraph.path):
            _copy(files[0].parent / name, folder / name)
        outputs = onnx.load(subgraph.path, format="protobuf", load_external_data=False).graph.output
        unusual = (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING)
        plain_outputs = not any(value.type.tensor_type.elem_type in unusual for value in outputs)
    feeds = load_feeds(subgraph)
    np.savez_compressed(folder / "inputs.npz", *(feed[name] for feed in feeds for name in feeds[0]))
    shapes = {
        name: [
            size if all(feed[name].shape[axis : axis + 1] == (size,) for feed in feeds) else -1
            for axis, size in enumerate(array.shape)
        ]
        for name, array in feeds[0].items()
    }
    declared = {input_.name: input_ for input_ in model.inputs}
    return {
        "format": model.format,
        "seed": model.seed,
        "files": names,
        "outputs": subgraph.outputs,
        "plain_outputs": plain_outputs,
        "feeds": len(feeds),
        "shapes": shapes,
        "types": {name: array.dtype.name for name, array in feeds[0].items()},
        "other_types": ir_file.types_beyond_numpy(subgraph.path) if model.format == "ir" else {},
        "strings": any(array.dtype.kind == "U" for array in feeds[0].values()),
        "sequences": [name for name in shapes if name in declared and declared[name].sequence],
        "batched": [name in declared and declared[name].batched for name in shapes] * len(feeds),
    }


def _write_side(folder: Path, role: str, side: Side, check: Check) -> dict[str, object]:
    subject = side.launch.subject
    known = FRAMEWORKS[subject.framework]
    files = {path: f"{role}_{Path(path).name}" for path in known.option_files(subject.options)}
    for path, name in files.items():
        _copy(Path(path), folder / name)
    return {
        "target": subject.target,
        "cuda": on_cuda(subject.target),
        "threads": check.threads or subject.threads,
        "switches": subject.switches,
        "lines": {name: known.switch_line(name, value) for name, value in subject.switches.items()},
        "options": subject.options,
        "ignored": " ".join(side.ignored_options),
        "files": files,
        "variables": settings_of(side)[0],
    }


def differences_module(allowed: tensors.Allowance, outputs: list[str]) -> str:
    """The source of our own comparison, so that a script cannot judge outputs otherwise than the report did."""
    names = [name + layout for name in outputs for layout in ("", " (labels)", " (shapes)")]
    rules = {name: rule for name in names if (rule := msgspec.to_builtins(allowed.rule(name)))}
    by_vector = any("cosine" in rule or "top_k" in rule for rule in rules.values())
    code = [parts, tensors.vectors, tensors.least_cosine, tensors.changed_rankings] if by_vector else [parts]
    sources = [inspect.getsource(item) for item in code]  # type: ignore[arg-type]
    return render("differences.py.jinja", sources=sources, allowed=allowed, rules=rules, by_vector=by_vector)


def write(folder: Path, pair: Pair, check: Check, subgraph: Subgraph) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    baseline = pair[0].launch
    known = FRAMEWORKS[baseline.subject.framework]
    unit, _, each = check.leak.partition("_per_")
    script = render(
        "reproduce.py.jinja",
        framework=baseline.subject.framework,
        module=known.module,
        before_import=known.before_import,
        model=None if check.kind == "import" else _write_model(folder, pair[0], subgraph),
        sides={role: _write_side(folder, role, side, check) for role, side in zip(ROLES, pair, strict=True)},
        kind=check.kind,
        repeats=check.repeats,
        loads_count=check.loads,
        batch=check.batch,
        pause_s=check.pause_s,
        filling=check.fills_memory and OS.filling_memory(0x5A),
        leak={"unit": unit, "each": each},
    )
    write_text(folder / "reproduce.py", script)
    if check.kind == "outputs":
        write_text(folder / "differences.py", differences_module(check.allowed, [*subgraph.outputs, *check.outputs]))


def _without_paths(text: str, folder: Path) -> str:
    """A report should not show the folders of the user's machine."""
    plain = secrets.scrub(text).replace(f"{folder.resolve()}{os.sep}", "")
    return re.sub(r"""(/[^\s"']*/|\b[A-Z]:\\[^"'\n]*\\)site-packages[/\\]""", "", plain)


class _Run(Struct):
    code: int | None  # None where it did not end in time
    printed: str
    errors: str

    @property
    def figure(self) -> float:
        return float(self.printed.split()[-2])


def _run(side: Side, role: str, folder: Path) -> _Run:
    launch = side.launch
    # The script has to turn telemetry off by itself, but it is never left on.
    variables = FRAMEWORKS[launch.subject.framework].variables | launch.variables
    command = [str(Path(launch.python).absolute()), "-s", "-B", "reproduce.py", role]
    timeout_s = launch.context.patience.seconds(launch.subject, launch.limits.timeout_s, 0) + _START_S
    try:
        done = processes.run(command, env=variables, cwd=folder, timeout_s=timeout_s)
    except subprocess.TimeoutExpired:
        return _Run(None, f"It did not end within {timeout_s:.0f} s.", "")
    printed, errors = (_without_paths(text.strip(), folder) for text in (done.stdout, done.stderr))
    if exits.crash(done.returncode):
        printed += f"\nIt ended with {OS.ending(done.returncode).cause}."
    elif done.returncode:
        last = re.split(r"^(?=[\w.]+(?:Error|Exception|error|Fail|Argument|Graph|Implemented)\b)", errors, flags=re.M)[
            -1
        ]
        printed += "\n" + processes.last_lines(last, 10)
    return _Run(done.returncode, printed.strip(), errors)


def _fails_alike(check: Check, run: _Run) -> bool:
    if check.status == "timeout" or run.code is None:
        return check.status == "timeout" and run.code is None
    if check.kind == "outputs":
        return "DIFFERS" in run.printed
    if check.status == "crashed":
        return bool(exits.crash(run.code)) or "Traceback" not in run.errors
    return check.kind != "status" or check.status != "failed" or faults.says_the_same(check.message, run.errors)


def _baseline_repeats(folder: Path, baseline: Side, check: Check) -> bool:
    def saved() -> tensors.Arrays:
        with np.load(folder / "expected.npz") as arrays:
            return dict(arrays)

    first = saved()
    _run(baseline, "baseline", folder)
    names = first.pop("names").tolist()
    ignored = {f"arr_{at}" for at in range(len(first)) if check.allowed.rule(names[at % len(names)]).ignore}
    return all(found.name in ignored or not found.differs for found in tensors.compare(first, saved(), check.allowed))


def verify(folder: Path, pair: Pair, check: Check) -> Tried:
    rounds = []
    for _ in range(_TIMED_ROUNDS if check.kind in TIMED else 1):
        baseline, candidate = (_run(side, role, folder) for side, role in zip(pair, ROLES, strict=True))
        printed = [baseline.printed, candidate.printed]
        if baseline.code != 0:
            return Tried(None, printed)
        if check.kind == "outputs" and candidate.code and not _baseline_repeats(folder, pair[0], check):
            return Tried(
                None, [f"{printed[0]}\nThey vary from run to run, so a difference proves nothing.", printed[1]]
            )
        if check.kind in ("import", "status", "outputs", "max_batch"):
            return Tried(False if candidate.code == 0 else _fails_alike(check, candidate) or None, printed)
        if candidate.code != 0:
            return Tried(None, printed)
        if check.kind == "leak":
            return Tried(
                leaks.is_worse(check.kind, baseline.figure, candidate.figure)
                and candidate.figure > _LEAST_LEAKS.get(check.leak, 0.2),
                printed,
            )
        rounds.append((candidate.figure / max(baseline.figure, 1e-9), printed))
    ratio = median(ratio for ratio, _ in rounds)
    least = 1 + min((check.ratio - 1) / 3, 0.25 if check.kind in TIMED else 0.1)
    return Tried(ratio > least, dict(rounds)[ratio])
