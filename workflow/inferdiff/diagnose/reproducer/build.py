"""Writes a folder that shows one finding without inferdiff, with the smallest model that was seen to show it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import structs

from inferdiff import checksums, escaping, words
from inferdiff.diagnose import reported
from inferdiff.diagnose.loaded.record import RunAlone
from inferdiff.diagnose.reduce import faults, sequences, shrink, subgraphs
from inferdiff.diagnose.reduce.cuts import Cutter
from inferdiff.diagnose.reduce.example import Example, load_feeds
from inferdiff.diagnose.reference.evaluator import run_reference
from inferdiff.diagnose.reproducer import issue, random_weights, script, versions
from inferdiff.diagnose.reproducer.issue import Newest, Reproducer
from inferdiff.diagnose.reproducer.versions import Pair
from inferdiff.diagnose.workarounds import one_thread
from inferdiff.diagnose.workarounds.switches import switched
from inferdiff.errors import UnavailableError, UserError, progress
from inferdiff.files import read_if_whole
from inferdiff.probes.launch import JobContext
from inferdiff.probes.patience import Patience
from inferdiff.probes.process import ProbeError
from inferdiff.records.explanation import Located, Subgraph
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.names import on_cuda
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors
from inferdiff.system import gpus
from inferdiff.workloads.onnx_file import external_data, node_name

_SHRINKING_S = 120
_SEEDS = 4
_LARGEST_FOR_REFERENCE = 1 << 20
_OUR_FILES = ("model.*", "inputs.npz", "expected.npz", "differences.py", "baseline.yaml", "candidate.yaml")


class _Search:
    """Looks for a reproducer on one pair of versions."""

    def __init__(self, findings: Findings, finding: Finding, pair: Pair, scratch: Path, at_random: bool) -> None:
        self.finding, self.pair, self.scratch, self.at_random = finding, pair, scratch, at_random
        self.sides = pair[0].launch, pair[1].launch
        self.cases = [reported.case_of(findings, finding, name) for name in (finding.baseline, finding.candidate)]
        self.pause_s = reported.pause_s(self.cases[0])
        self.is_onnx = self.sides[0].model.format == "onnx"
        self.fault: faults.Fault | None = None
        self.remarks: list[str] = []

    @property
    def check(self) -> script.Check:
        allowed = tensors.allowance(
            self.sides[0].context.tolerance, *(reported.measurement(case).in_effect for case in self.cases)
        )
        return script.check_of(self.finding, self.cases, self.fault, allowed, self.pause_s)

    def _located(self) -> Subgraph | None:
        """The first nodes that differ, as the run found them."""
        name = self.finding.results.get("nodes")
        located = read_if_whole(Path(name), Located) if name else None
        subgraph = located and located.subgraph
        return (
            subgraph
            if subgraph and Path(subgraph.path).exists() and not checksums.is_damaged(Path(subgraph.path).parent)
            else None
        )

    def _slowest_layer(self) -> Subgraph | None:
        """Timing each cut of a large model would take minutes, so the profiler's suspect is tried first."""
        if not (self.is_onnx and self.finding.layers and self.finding.aspect in script.TIMED):
            return None
        whole = Example.load(self._whole(next(sequences.candidates(self.sides[0], None, None))))
        cutter = Cutter(whole, faults.Failure(*self.sides).run)
        with suppress(ValueError):
            at = [node_name(node) for node in cutter.steps].index(self.finding.layers[0].name)
            return cutter.keep(cutter.steps[max(at - 1, 0) : at + 2]).save(self.scratch / "layer")
        return None

    def _whole(self, feeds: list[tensors.Arrays]) -> Subgraph:
        return sequences.whole_model(self.sides[0], feeds, self.scratch / "whole")

    def _start(self) -> Subgraph | None:
        """The smallest model at hand that shows the fault in our probes."""
        finding = self.finding
        if subgraph := self._located() or self._slowest_layer():
            self.fault = faults.find(finding.aspect, *self.sides, subgraph, pause_s=self.pause_s)
        if not self.fault:
            folder = self.scratch / "start"
            found = sequences.first_showing(
                finding.aspect, self.sides, finding.worst_sample, finding.step, folder, self.pause_s
            )
            if found is None:
                return None
            self.fault, subgraph = found[0], sequences.shortened(*found)
        assert subgraph is not None
        self._keep_cures(self.fault, subgraph)
        return subgraph

    def _keep_cures(self, fault: faults.Fault, subgraph: Subgraph) -> None:
        """What removes the fault now has to remove it from each smaller model, or that has another fault."""
        if self.finding.aspect not in ("status", "outputs"):
            return
        candidate = fault.candidate
        cures = [
            (switched(candidate, way.switch, way.value), escaping.code(way.code))
            for way in self.finding.workarounds[:1]
            if way.switch != one_thread.SWITCH
        ]
        if candidate.subject.threads > 1:
            cures.append((candidate.changed(threads=1), "1 thread"))
        for launch, description in cures:
            if fault.shows(subgraph, launch) is False:
                fault.cures.append(launch)
                self.remarks.append(f"The fault goes away with {description}.")

    def _smaller(self, fault: faults.Fault, start: Example) -> list[Example]:
        """The smallest example, and some on the way to it, in case the script does not show what the probes did."""
        steps = [start]

        def shows(example: Example) -> bool:
            if shown := bool(fault.shows(example)):
                steps.append(example)
            return shown

        progress(f"shrinking a model of {words.count(len(start.nodes), 'node')}, for up to {_SHRINKING_S} s")
        smallest = shrink.shrink(start, shows, run=fault.run, budget_s=_SHRINKING_S)
        fewest = next(at for at, example in enumerate(steps) if len(example.nodes) == len(smallest.nodes))
        places = dict.fromkeys([len(steps) - 1, (fewest + len(steps)) // 2, fewest, 0])
        return [steps[at] for at in places]

    def _randomised(self, example: Example) -> Example:
        """With the first seed that shows the fault, or else the last."""
        for seed in range(_SEEDS):
            drawn = random_weights.randomised(example, seed)
            if self.fault is None or self.fault.shows(drawn):
                break
        return drawn

    def _subgraphs(self) -> Iterator[tuple[Subgraph, bool]]:
        """The models to try in the script, the smallest first, and whether each is smaller than the user's."""
        progress(f"looking for the fault from {self.pair[0].name} to {self.pair[1].name}")
        start = None if self.check.kind == "import" else self._start()
        if start and self.fault and self.is_onnx:
            first = Example.load(start)
            for example in self._smaller(self.fault, first):
                shrunk = example is not first or start.path != self.sides[0].path
                example = self._randomised(example) if self.at_random else example
                if shrunk or self.at_random:
                    yield example.save(self.scratch / "smaller"), shrunk
        if start and start.path == self.sides[0].path:
            runs = [load_feeds(start)]
        else:
            runs = list(islice(sequences.candidates(self.sides[0], self.finding.worst_sample, self.finding.step), 3))
            self.remarks = []  # They were seen on another model.
        for feeds in runs:
            if self.at_random and self.is_onnx:
                yield self._randomised(Example.load(self._whole(feeds))).save(self.scratch / "random"), False
            else:
                yield self._whole(random_weights.random_feeds(feeds, 0) if self.at_random else feeds), False

    def _try(self, draft: Path, subgraph: Subgraph) -> tuple[script.Check, script.Tried]:
        """A version that reads memory which it never wrote can be right in a fresh script, where that holds zeros."""
        for fills_memory in (False, True):
            check = structs.replace(self.check, fills_memory=fills_memory)
            script.write(draft, self.pair, check, subgraph)
            tried = script.verify(draft, self.pair, check)
            if tried.shows is not False or check.kind != "outputs":
                break
        return check, tried

    def run(self, draft: Path) -> Reproducer:
        """Leaves in `draft` the first script that shows the fault, or else the last that was tried."""
        for subgraph, shrunk in self._subgraphs():
            progress(f"running the script on both versions, with {'a smaller' if shrunk else 'the whole'} model")
            check, tried = self._try(draft, subgraph)
            if tried.shows:
                break
        remarks = self.remarks + (self._reference_remarks(subgraph) if tried.shows else [])
        if check.fills_memory:
            remarks.append(
                "The script shows it only once new memory is filled with a pattern, which it does on Linux. "
                "So memory is probably read before it is written."
            )
        return Reproducer(
            pair=self.pair,
            check=check,
            subgraph=subgraph,
            tried=tried,
            shrunk=shrunk,
            random_weights=self.at_random,
            remarks=remarks if tried.shows else [],
        )

    def _reference_remarks(self, subgraph: Subgraph) -> list[str]:
        """Which version is right on this very model, since the finding's cross-check saw another."""
        if not isinstance(fault := self.fault, faults.WrongOutputs):
            return []
        small = self.is_onnx and Path(subgraph.path).stat().st_size < _LARGEST_FOR_REFERENCE
        example = Example.load(subgraph) if small and not external_data(subgraph.path, subgraph.path) else None
        truth = run_reference(example) if example and example.size_bytes < _LARGEST_FOR_REFERENCE else None
        right = []
        with suppress(ProbeError):
            for side, launch in zip(self.pair, (fault.baseline, fault.candidate), strict=True) if truth else ():
                runs = zip(
                    (truth or []) * fault.repeats, subgraphs.outputs(launch, subgraph, fault.repeats), strict=True
                )
                if all(tensors.agree(tensors.compare(*run, fault.allowed, loosely=fault.loosely)) for run in runs):
                    right.append(side.name)
        if len(right) == 1:
            return [f"ONNX's reference evaluator agrees with {escaping.text(right[0])} only."]
        return ["Which version is right on this model stays open."]


def _newest(reproducer: Reproducer, draft: Path) -> Newest:
    baseline, candidate = reproducer.pair
    subject = candidate.launch.subject
    try:
        release = versions.newest_release(subject.framework)
        if not reproducer.tried.shows:
            return Newest(None, f"The newest release, {release}, was not tried.")
        if release in (candidate.release, baseline.release):
            return Newest(release == candidate.release, f"{release} is the newest release.")
        if on_cuda(subject.target):
            return Newest(None, f"The newest release, {release}, was not tried, since it takes gigabytes on CUDA.")
        progress(f"running the script on the newest release, {release}")
        tried = script.verify(draft, (baseline, versions.on_release(candidate, release)), reproducer.check)
    except (UserError, UnavailableError) as error:
        progress(f"the newest release was not tried: {error}")
        return Newest(None, "The newest release was not tried, since it could not be installed here.")
    if tried.shows is None:
        reason = words.first_line(tried.printed[1].splitlines()[-1])
        return Newest(None, f"The newest release, {release}, cannot run the script: {reason}")
    return Newest(tried.shows, f"The newest release, {release}, {'still has' if tried.shows else 'does not have'} it.")


def _publish(draft: Path, folder: Path) -> None:
    """An earlier reproducer's model and data go, since they may be the user's. The user's other files stay."""
    earlier = [path for pattern in _OUR_FILES for path in folder.glob(pattern)]
    with suppress(UserError, OSError):
        earlier += [folder / name for name in external_data(str(folder / "model.onnx"), str(folder))]
    for path in earlier:
        path.unlink(missing_ok=True)
    shutil.copytree(draft, folder, dirs_exist_ok=True)


def _context(findings: Findings, finding: Finding) -> JobContext:
    config = reported.settings(findings)
    tolerance = findings.tolerances.get(finding.model)
    if tolerance is None:  # Reports of earlier releases lack it.
        tolerance = config.tolerance_of(finding.model) if config and finding.model in config.models else Tolerance()
    gpu = next(iter(gpus.usable()), None) if on_cuda(finding.target) else None
    if on_cuda(finding.target) and gpu is None:
        raise UserError(f"the finding {finding.id} is on CUDA, and this machine has no GPU. Run this on one that has.")
    baseline, candidate = (reported.case_of(findings, finding, name) for name in (finding.baseline, finding.candidate))
    patience = Patience(list(baseline.results.values()))
    if "timeout" in (measured := reported.measurement(candidate)).statuses:
        patience.note_hang(measured.origin.settings, measured.usage.longest_s)
    return JobContext(
        limits=reported.measurement(baseline).origin.limits, tolerance=tolerance, gpu=gpu, patience=patience
    )


def _of_a_model(findings: Findings, finding: Finding) -> tuple[Findings, Finding]:
    """A program's finding gives way to that of the model which regresses alone."""
    if reported.measurement(reported.case_of(findings, finding, finding.baseline)).origin.reads is None:
        return findings, finding
    alone = read_if_whole(Path(finding.results["loaded"]), RunAlone) if "loaded" in finding.results else None
    if not (alone and alone.report and (cause := alone.cause_of(finding))):
        raise UserError(
            f"the finding {finding.id} is on your program, and no model of it was seen to regress alone. The program "
            "itself is the reproducer: cut it down, and check each step with `inferdiff compare`."
        )
    return structs.replace(alone.report, config=findings.config), structs.replace(cause, id=finding.id)


def reproduce(identity: str, at_random: bool) -> tuple[Path, Reproducer, Newest]:
    findings, finding = _of_a_model(*reported.regression(identity.strip().lower()))
    if finding.aspect not in issue.CHANGES and finding.aspect != "status":
        raise UserError(f"the finding {finding.id} is on {finding.aspect}, for which no reproducer can be written yet.")
    folder = Path("reproducers", finding.id)
    with tempfile.TemporaryDirectory(prefix="inferdiff-") as name:
        scratch, draft = Path(name), Path(name, "draft")
        for pair in versions.pairs(_context(findings, finding), findings, finding):
            model = pair[0].launch.model
            if at_random and model.format != "onnx" and not model.builtin:
                raise UserError(f"--random-weights works on ONNX models, and {model.path} is none. Leave it out.")
            reproducer = _Search(findings, finding, pair, scratch, at_random).run(draft)
            if reproducer.tried.shows:
                break
        newest = _newest(reproducer, draft)
        issue.write(draft, finding, reproducer, newest)
        _publish(draft, folder)
    return folder, reproducer, newest
