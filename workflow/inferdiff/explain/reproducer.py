"""Writes a folder that shows one finding without inferdiff, and tries it on both versions."""

import shutil
import subprocess
from pathlib import Path
from statistics import median

import jinja2
import numpy as np
from msgspec import Struct

from inferdiff import escaping, locations
from inferdiff.envs.installed import InstallRecord
from inferdiff.errors import UserError, progress
from inferdiff.files import read_record, write_text
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.host import cards, processes
from inferdiff.judge import words
from inferdiff.measure.launch import JobContext, Launch, prepare
from inferdiff.measure.process import ProbeError
from inferdiff.models.onnx_file import external_data, node_name
from inferdiff.plan.runs import RunFolder
from inferdiff.records.explanation import Located, Piece
from inferdiff.records.finding import Finding, Findings

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"python": ascii, "text": escaping.text}
_SIDES = ("baseline", "candidate")
_TIMED = ("latency", "first_inference", "load_time")
_LEAK_BYTES = 256


class _Tried(Struct):
    shows: bool
    printed: list[str]  # by each side


def _run(launch: Launch, folder: Path, side: str) -> tuple[int, str]:
    command = [launch.python, "-s", "-B", "reproduce.py", side]
    try:
        done = processes.run(command, env=launch.variables, cwd=folder, timeout_s=launch.limits.timeout_s + 60)
    except subprocess.TimeoutExpired:
        return 1, "It did not end in time."
    ending = f"\nIt ended with signal {-done.returncode}." if done.returncode < 0 else ""
    errors = processes.last_lines(done.stderr, 3) if done.returncode else ""
    return done.returncode, f"{done.stdout.strip()}\n{errors}{ending}".strip()


def _try(finding: Finding, launches: list[Launch], folder: Path) -> _Tried:
    repeats = 7 if finding.aspect in _TIMED else 1
    rounds = [
        [_run(launch, folder, side) for launch, side in zip(launches, _SIDES, strict=True)] for _ in range(repeats)
    ]
    (baseline_code, _), (candidate_code, said) = rounds[0]
    if finding.aspect in ("status", "outputs", "max_batch") or any(code for one in rounds for code, _ in one):
        expected = finding.aspect in ("status", "max_batch") or (finding.aspect == "outputs" and "WRONG" in said)
        return _Tried(not baseline_code and bool(candidate_code) and expected, [text for _, text in rounds[0]])
    figures = [[float(text.split()[-2]) for _, text in one] for one in rounds]
    if finding.aspect == "leak":
        return _Tried(figures[0][1] > max(2 * figures[0][0], _LEAK_BYTES), [text for _, text in rounds[0]])
    ratios = [after / max(before, 1e-9) for before, after in figures]
    typical = rounds[ratios.index(median(ratios))]
    return _Tried(median(ratios) > 1 + ((finding.ratio or 1) - 1) / 3, [text for _, text in typical])


def _small_piece(finding: Finding, run: RunFolder, baseline: Launch, scratch: Path) -> tuple[Piece | None, int | None]:
    """The guilty nodes alone, and the threads that the fault needs."""
    located = finding.results.get("nodes")
    if located and Path(located).exists():
        found = read_record(Path(located), Located)
        return found.piece, found.threads if found.piece else None
    if finding.aspect == "latency" and finding.layers and baseline.model.format == "onnx":
        from inferdiff.explain.cutting import Network

        network = Network(baseline)
        names = [node_name(node) for node in network.steps]
        if finding.layers[0].name in names:
            at = names.index(finding.layers[0].name)
            try:
                return network.cut(at, at + 1, scratch), None
            except (ProbeError, KeyError):
                pass
    return None, next((one.threads for one in finding.outputs if one.differs), None)


def _fill(
    folder: Path,
    finding: Finding,
    launches: list[Launch],
    piece: Piece,
    whole: bool,
    threads: int,
    batch: int | None,
) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    launch = launches[1]
    files = [Path(name) for name in (piece.path, launch.weights if whole else None) if name]
    names = [f"model{file.suffix.lower()}" for file in files]
    copies = dict(zip(names, files, strict=True))
    if launch.model.format == "onnx":
        copies |= {name: files[0].parent / name for name in external_data(piece.path, piece.path)}
    for name, file in copies.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    np.savez(folder / "inputs.npz", *(np.load(file) for file in piece.inputs.values()))
    switches = FRAMEWORKS[finding.framework].switches
    script = _TEMPLATES.get_template("reproduce.py.jinja").render(
        finding=finding,
        format=launch.model.format,
        files=names,
        inputs=list(piece.inputs),
        threads=threads,
        batch=batch,
        tolerance=launch.context.tolerance.outputs,
        switches={
            side: [switches[name].code[value] for name, value in one.subject.switches.items()]
            for side, one in zip(_SIDES, launches, strict=True)
        },
    )
    write_text(folder / "reproduce.py", script)


def _write_environment(folder: Path, side: str, launch: Launch) -> str:
    """Returns how to get it."""
    receipt = read_record(Path(launch.subject.environment), InstallRecord)
    if receipt.lock is None or receipt.request.kind == "source":
        write_text(folder / f"{side}.txt", "# A build of the reporter's own, which no package index has.\nnumpy\n")
        return "a build of my own"
    lock = receipt.lock
    wheels = [f"{wheel.name}=={wheel.version}" for wheel in lock.wheels]
    conda = [
        f"{one.name}={one.version}"
        for one in lock.conda
        if one.name == "python" or receipt.request.cuda or receipt.request.kind == "file"
    ]
    lines = ["channels: [conda-forge]", "dependencies:", *(f"  - {one}" for one in (*conda, "pip"))]
    lines += ["  - pip:", *(f"      - {wheel}" for wheel in wheels)] if wheels else []
    write_text(folder / f"{side}.yaml", "\n".join(lines) + "\n")
    write_text(folder / f"{side}.txt", "".join(f"{wheel}\n" for wheel in wheels))
    return "python" + lock.packages["python"].rpartition(".")[0]


def _find(identity: str) -> tuple[RunFolder, Findings, Finding]:
    run = RunFolder()
    if not locations.FINDINGS.exists():
        raise UserError("there is no report in this folder. Run `inferdiff run` or `inferdiff compare` first.")
    findings = read_record(locations.FINDINGS, Findings)
    regressed = {one.id: one for one in findings.findings if one.verdict == "regressed"}
    if identity not in regressed:
        known = ", ".join(list(regressed)[:12]) or "none"
        raise UserError(f"{locations.FINDINGS}: has no regression with the id {identity}. It has: {known}.")
    return run, findings, regressed[identity]


def reproduce(identity: str) -> int:
    run, findings, finding = _find(identity.strip().lower())
    plan = run.read_plan()
    plan.cluster = False
    context = JobContext(
        limits=plan.config.limits, tolerance=plan.config.tolerance, card=next(iter(cards.usable()), None)
    )
    line = (finding.model, finding.framework, finding.target)
    subjects = {
        case.version: case.subject
        for case in plan.cases
        if (case.model, case.framework, case.target) == line and case.subject
    }
    launches = [prepare(context, subjects[version]) for version in (finding.baseline, finding.candidate)]
    measured = next(
        case
        for case in findings.cases
        if (case.model, case.framework, case.target, case.version) == (*line, finding.baseline)
    )
    folder, scratch = Path("reproducers", finding.id), locations.STATE / "reproducer"
    draft = scratch / "draft"
    small, threads = _small_piece(finding, run, launches[0], scratch / "piece")
    for piece in filter(None, (small, Piece(launches[0].path, launches[0].inputs, []))):
        what = "the guilty nodes alone" if piece is small else "the whole model"
        progress(f"trying {what} on both versions")
        batch = measured.max_batch if finding.aspect == "max_batch" else None
        _fill(draft, finding, launches, piece, piece is not small, threads or plan.config.threads, batch)
        if (tried := _try(finding, launches, draft)).shows:
            break
    pythons = [_write_environment(draft, side, launch) for side, launch in zip(_SIDES, launches, strict=True)]
    report = _TEMPLATES.get_template("issue.md.jinja").render(
        finding=finding,
        title=FRAMEWORKS[finding.framework].title,
        aspect=words.ASPECTS[finding.aspect],
        sides=zip(_SIDES, (finding.baseline, finding.candidate), pythons, tried.printed, strict=True),
        shows=tried.shows,
        cut=piece is small,
        host=launches[1].origin.host,
    )
    write_text(draft / "issue.md", report)
    shutil.copytree(draft, folder, dirs_exist_ok=True)
    shutil.rmtree(scratch)
    for version, printed in zip((finding.baseline, finding.candidate), tried.printed, strict=True):
        print(f"{version}: {' | '.join(printed.splitlines())}")
    print(f"{folder}: it {'reproduces' if tried.shows else 'does NOT reproduce'}, with {what}.")
    print(
        "The folder holds your model's weights and inputs. Check that you may share them; issue.md is the bug report."
    )
    return 0 if tried.shows else 3
