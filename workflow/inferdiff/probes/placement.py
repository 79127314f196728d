"""What comes before any figure on CUDA: the build has code for the GPU, it is compiled, and the GPU does the work."""

import math
import time
from pathlib import Path

from msgspec import structs

from inferdiff.cache import locked
from inferdiff.errors import WARNING_PREFIX, tell
from inferdiff.files import digest, write_text
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.launch import Launch
from inferdiff.probes.patience import Patience
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.hardware import Gpu
from inferdiff.records.measurement import Usage
from inferdiff.records.names import on_cuda
from inferdiff.records.settings import Limits
from inferdiff.system import gpus

_LOOK_S = 0.2


def _needs_compiling(gpu: Gpu, parts: list[list[str]]) -> bool:
    if not (gpu.capability and any(parts)):
        return False
    kinds = {gpus.code_for(gpu.capability, part) for part in parts}
    if kinds == {None}:
        held = ", ".join(sorted({name for part in parts for name in part}, key=lambda name: name.zfill(12)))
        raise ProbeError(
            "unavailable",
            f"this build has no code for {gpu.name} (compute capability {gpu.capability}), only for {held}.",
        )
    return "compute" in kinds


def _answers_while_compiling(probe: ProbeProcess, command: str, folder: Path, timeout_s: float) -> bool:
    """The time limit starts anew with each file that the driver writes."""
    probe.ask(command)
    seen, since = set(folder.rglob("*")), time.monotonic()
    while not probe.has_answered(_LOOK_S):
        if (written := set(folder.rglob("*"))) != seen:
            seen, since = written, time.monotonic()
        elif time.monotonic() - since > timeout_s:
            return False
    probe.answer()
    return True


def _compiles_in_time(launch: Launch, folder: Path) -> bool:
    """Compiles all kernels, since by default one is compiled when first needed, which may be at a later sample.

    The compiler's time and memory are not the model's, so the launch's limits and records are left out.
    """
    context = structs.replace(launch.context, limits=Limits(math.inf), patience=Patience())
    unlimited = structs.replace(launch, context=context, usage=Usage())
    with ProbeProcess(unlimited, variables={"CUDA_MODULE_LOADING": "EAGER"}) as probe:
        probe.ready()
        return all(_answers_while_compiling(probe, one, folder, launch.limits.timeout_s) for one in ("load", "infer"))


def _warm_cache(launch: Launch, gpu: Gpu) -> ProbeError | None:
    """Once for each model, since its operators decide which libraries are loaded. Returns why it failed, if it did."""
    subject, patience, folder = launch.subject, launch.context.patience, Path(launch.variables["CUDA_CACHE_PATH"])
    done = folder / f"warm-{digest(launch.model.hash, subject.target, subject.variables, subject.fingerprint)}"
    name = f"{FRAMEWORKS[subject.framework].title} {launch.in_effect.version}"
    cause = f"{name} has no machine code for {gpu.name}, so the driver has to compile its kernels"
    with locked(folder):
        if done.exists():
            return None
        if not any(folder.glob("warm-*")):
            tell(WARNING_PREFIX, f"{cause}. That can take many minutes. It is done once, and is in no figure.")
        try:
            if not patience.has_hung(subject) and _compiles_in_time(launch, folder):
                write_text(done, "")
                return None
        except ProbeError as error:
            return ProbeError("unavailable", f"{cause}, and loading them all failed: {error.message}", of_machine=True)
    patience.note_hang(subject, 0)
    raise ProbeError(
        "unavailable",
        f"{cause}, and it made no progress for {launch.limits.timeout_s:g} s. Either that takes longer, or the model "
        "hangs. Raise `limits.timeout_s`, and run again: what was compiled is kept.",
        of_machine=True,
    )


def verify_placement(launch: Launch) -> None:
    """In a process of its own, since the proof needs a profiler or a verbose log."""
    if not on_cuda(launch.subject.target) or launch.in_effect.cpu_layers is not None:
        return
    with ProbeProcess(launch, variables=launch.placement_variables) as probe:
        probe.ready()
        gpu = launch.context.gpu
        if not (gpu and _needs_compiling(gpu, probe.call("gpu_code"))):
            launch.in_effect.cpu_layers = probe.call("cpu_layers")
            return
    failure = _warm_cache(launch, gpu)  # with that process gone, since some GPUs admit only one
    with ProbeProcess(launch, variables=launch.placement_variables) as probe:
        probe.ready()
        layers = probe.call("cpu_layers")  # which raises where the failure is the model's own
    if failure:
        raise failure
    launch.in_effect.cpu_layers = layers
