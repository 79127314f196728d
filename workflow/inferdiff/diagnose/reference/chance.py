"""Measures whether a model is random on the samples that differ, and if so, whether both versions draw alike."""

import os
import tempfile
import time
from contextlib import ExitStack

from inferdiff.diagnose.reference.rounding import Key
from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs import compare as outputs
from inferdiff.probes.outputs import passes
from inferdiff.probes.outputs.inferences import Behaviour
from inferdiff.probes.outputs.measure import stored
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.outputs import Drawn, Rounding
from inferdiff.stats import distributions, tensors
from inferdiff.stats.distributions import Answer, Draws
from inferdiff.stats.tensors import Allowance
from inferdiff.store.tensors import read_outputs
from inferdiff.worker.tensors import fold

_FIRST_DRAWS, _MOST_DRAWS = 8, 4096
_FIRST_SAMPLES = 3  # Until the baseline varies on one of the worst few, the others are not run.
_BUDGET_S = 120
_CLOCK_SEED_S = 1  # OpenVINO takes its seed from the clock, in seconds.
_BUDGET_WHILE_STEADY_S, _DRAWS_WHILE_STEADY = 10, 512
_CHEAP_S, _CHEAP_DRAWS = 3, 256  # A fast model gets more draws than it needs, so that smaller shifts show.
_ENOUGH_TO_REFUSE = 512  # An output that is still in doubt after so many draws does not come from the baseline.


class _Trial:
    """Draws from one loaded model of each version. Both run the same inferences, so equal seeds give equal noise."""

    def __init__(self, baseline: Behaviour, candidate: Behaviour, allowed: Allowance, known: set[Key]) -> None:
        self.steadiest = baseline.steadiest
        self.draws_when_loaded = False  # as a framework does that folds a random operator into a constant
        pass_ = baseline.passes.get(baseline.steadiest)
        self.like = {(one.sample, one.step): one for one in pass_.inferences} if pass_ else {}
        self.draws: dict[Key, Draws] = {}
        self.folded: set[Key] = set()
        self.badness: dict[Key, tuple[bool, bool, float]] = {}
        for twin, differences in outputs.differences(baseline, candidate, allowed):
            worse = {one.name: tensors.badness(one) for one in differences if one.differs in ("values", "shape")}
            for name, first, second in tensors.paired(twin.baseline(), twin.candidate()) if worse else ():
                key = (twin.sample, twin.step, twin.threads, name)
                if second is None or name not in worse or key in known or worse[name] <= self.badness.get(key, ()):
                    continue
                self.draws[key] = Draws(name, first, second, allowed)
                self.badness[key] = worse[name]
                self.folded |= {key} if twin.folded else set()

    def _draw_once(self, side: int, probe: ProbeProcess, keys: list[Key], folder: str) -> None:
        wanted: dict[tuple[str, int | None], list[Key]] = {}
        for key in keys:
            wanted.setdefault(key[:2], []).append(key)
        for inference in passes.walk(probe, {key[0] for key in keys}, self.like):
            if inference.status != "ok" or (inference.sample, inference.step) not in wanted:
                continue
            run = stored(probe, folder)
            arrays = read_outputs(run)
            os.unlink(run.file)
            for key in (key for key in wanted[inference.sample, inference.step] if key[3] in arrays):
                self.draws[key].add(side, fold(arrays[key[3]]) if key in self.folded else arrays[key[3]])

    def draw(self, probes: dict[int, list[ProbeProcess]], keys: list[Key], count: int, folder: str) -> bool:
        """Brings these keys to so many draws. Returns whether all of them ran."""
        while short := [key for key in keys if self.draws[key].count < count]:
            before = [self.draws[key].count for key in short]
            time.sleep(_CLOCK_SEED_S * self.draws_when_loaded)
            for threads in {key[2] for key in short}:
                for side, probe in enumerate(probes[threads]):
                    if self.draws_when_loaded:
                        probe.restart()
                    self._draw_once(side, probe, [key for key in short if key[2] == threads], folder)
            if any(self.draws[key].count == was for key, was in zip(short, before, strict=True)):
                return False
        return True

    def answers(self) -> dict[Key, tuple[Answer, str | None]]:
        found = {key: (draws.answer(), draws.shift()) for key, draws in self.draws.items()}
        for output in {key[2:] for key in found}:
            keys = [key for key in found if key[2:] == output and self.draws[key].baseline_varies]
            if not keys:
                continue
            answer, factor = distributions.gain([self.draws[key] for key in keys])
            for key in (key for key in keys if answer != "same" and found[key][0] != "differs"):
                detail = f"is {factor:.3g} times as large over {self.draws[key].count} random draws"
                found[key] = (answer, detail if answer == "differs" else None)
        return found

    def is_random(self, probes: dict[int, list[ProbeProcess]], folder: str) -> bool:
        """Draws the worst few samples until the baseline varies, or until the difference is plainly no chance."""
        worst = list(dict.fromkeys(key[0] for key in sorted(self.draws, key=self.badness.__getitem__, reverse=True)))
        keys = [key for key in self.draws if key[0] in worst[:_FIRST_SAMPLES]]
        started, count = time.monotonic(), _FIRST_DRAWS // 2
        while count <= _DRAWS_WHILE_STEADY and self.draw(probes, keys, count, folder):
            if any(self.draws[key].varies_between_calls for key in keys):
                return True
            has_varied = any(self.draws[key].baseline_varies for key in keys)
            is_steady = (
                not has_varied and count >= _FIRST_DRAWS and any(self.draws[key].answer() == "differs" for key in keys)
            )
            if is_steady or 2 * (time.monotonic() - started) > _BUDGET_WHILE_STEADY_S:
                break
            count *= 2
        self.draws_when_loaded = any(self.draws[key].baseline_varies for key in keys)
        for key in keys:
            self.draws[key].forget()
        return self.draws_when_loaded

    def decide(self, probes: dict[int, list[ProbeProcess]], folder: str) -> list[Drawn]:
        started, count, keys = time.monotonic(), _FIRST_DRAWS, list(self.draws)
        while self.draw(probes, keys, count, folder):
            answers, elapsed = self.answers(), time.monotonic() - started
            is_cheap = 2 * elapsed < _CHEAP_S and count < _CHEAP_DRAWS
            keys = [key for key, (answer, _) in answers.items() if answer == "open" or is_cheap]
            is_steady = count >= _ENOUGH_TO_REFUSE and not any(self.draws[key].baseline_varies for key in keys)
            is_over = count >= _MOST_DRAWS or 2 * elapsed > _BUDGET_S or is_steady
            if not keys or is_over or any(answer == "differs" for answer, _ in answers.values()):
                for key in (key for key in keys if self.draws[key].count >= _ENOUGH_TO_REFUSE):
                    if self.draws[key].answer() == "open" and is_over:
                        answers[key] = ("differs", None)
                return [Drawn(*key, *answer) for key, answer in answers.items()]
            count *= 2
        return []


def measure(
    launches: tuple[Launch, Launch], sides: tuple[Behaviour, Behaviour], allowed: Allowance, rounding: list[Rounding]
) -> list[Drawn]:
    """Nothing for a model that is not random. The baseline runs with its steadiest threads, as a race is no chance."""
    trial = _Trial(*sides, allowed, {(one.sample, one.step, one.threads, one.output) for one in rounding})
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="inferdiff-"))
        try:
            probes: dict[int, list[ProbeProcess]] = {}
            for threads in sorted({key[2] for key in trial.draws}):
                for launch, own in zip(launches, (trial.steadiest, threads), strict=True):
                    probe = stack.enter_context(ProbeProcess(launch.changed(threads=own), fork=True))
                    probe.load()
                    probes.setdefault(threads, []).append(probe)
            return trial.decide(probes, folder) if probes and trial.is_random(probes, folder) else []
        except ProbeError as error:
            launches[0].context.log.write(f"The draws did not run: {error.message}\n".encode())
            return []
