"""`doctor --gpu`: the real probes on a load of known size and length, and a table of how they did.

It runs from a bare copy of the source, so it imports neither Snakemake nor anything that builds environments.
"""

import importlib.util
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any, Literal, NamedTuple

from inferdiff import __version__
from inferdiff.errors import UserError
from inferdiff.probes.latency import measure as latency
from inferdiff.probes.launch import JobContext, Launch
from inferdiff.probes.memory import measure as memory
from inferdiff.probes.placement import verify_placement
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.hardware import Gpu
from inferdiff.records.measurement import InEffect, Origin
from inferdiff.records.model import Model
from inferdiff.records.settings import Limits
from inferdiff.records.task import Subject
from inferdiff.stats import sequential
from inferdiff.system import gpus, machine
from inferdiff.system.machine import MIB
from inferdiff.system.variables import probe_variables
from inferdiff.worker import driver

_WEIGHTS_MIB = 128
_SCRATCH_MIB = 256
_MEMORY_MARGIN_MIB = 8  # the driver allocates in steps of 2 MiB, and keeps tables of its own
_KERNEL_S = 0.04
_SLOWER = 1.25
_TIME_MARGIN = 0.05  # the default tolerance on latency
_ROUNDS = 3


class Row(NamedTuple):
    check: str
    expected: str
    found: str
    result: Literal["ok", "FAILED", "not measured"]


def _row(check: str, expected: str, found: str, passed: bool) -> Row:
    return Row(check, expected, found, "ok" if passed else "FAILED")


def _near(check: str, expected: float, found: float, unit: str) -> Row:
    passed = abs(found / expected - 1) <= _TIME_MARGIN
    return _row(check, f"{expected:.2f}{unit} ± {_TIME_MARGIN:.0%}", f"{found:.3f}{unit}", passed)


def launch_of(gpu: Gpu, **options: Any) -> Launch:
    numpy = importlib.util.find_spec("numpy")
    if numpy is None or numpy.origin is None:
        raise UserError("this Python has no NumPy, which the probes need. Install it.")
    # A probe inherits neither PYTHONPATH nor the user's own packages, and NumPy may be in either.
    own = {"CUDA_VISIBLE_DEVICES": gpu.uuid, "PYTHONPATH": str(Path(numpy.origin).parents[1])}
    context = JobContext(limits=Limits(timeout_s=10), gpu=gpu)
    subject = Subject("known_load", "cuda", "", "", 1, {}, {}, options=options)
    origin = Origin(__version__, "", machine.host(gpu), None, "", subject, context.limits)
    variables = probe_variables(own | {"OPENBLAS_NUM_THREADS": "1"})
    model = Model(format="onnx", hash="")
    return Launch(context, subject, model, "", None, {}, origin, InEffect(), sys.executable, variables)


def _kernel(gpu: Gpu) -> Iterator[Row]:
    with ProbeProcess(launch_of(gpu, seconds=_KERNEL_S)) as probe:
        probe.ready()
        runs = probe.call("profile", least=5, most=5, seconds=0)
    yield _near("Kernel, by the GPU's events", 1000 * _KERNEL_S, 1000 * median(run[0][2] for run in runs), " ms")


def _memory(gpu: Gpu) -> Iterator[Row]:
    launch = launch_of(gpu, seconds=0.1, weights_bytes=_WEIGHTS_MIB * MIB, scratch_bytes=_SCRATCH_MIB * MIB)
    phases = memory.run(launch).phases
    for check, expected_mib, found in (
        ("Memory after loading", _WEIGHTS_MIB, phases["load"].gpu_bytes),
        ("Memory at a peak of 0.1 s", _WEIGHTS_MIB + _SCRATCH_MIB, phases["first_inference"].gpu_peak_bytes),
        ("Memory after unloading", 0, phases["release"].gpu_bytes),
    ):
        expected = f"{expected_mib} ± {_MEMORY_MARGIN_MIB} MiB"
        if found is None:
            yield Row(check, expected, "NVML does not show the process", "not measured")
        else:
            yield _row(check, expected, f"{found / MIB:.0f} MiB", abs(found / MIB - expected_mib) <= _MEMORY_MARGIN_MIB)


def _placement(gpu: Gpu) -> Iterator[Row]:
    for check, on_cpu in (("Placement of a kernel", False), ("Placement of a silent fallback", True)):
        try:
            verify_placement(launch_of(gpu, seconds=_KERNEL_S, weights_bytes=_WEIGHTS_MIB * MIB, on_cpu=on_cpu))
            found = "on the GPU"
        except ProbeError as error:
            found = "on the CPU" if "ran on the CPU" in error.message else error.message
        expected = "on the CPU" if on_cpu else "on the GPU"
        yield _row(check, expected, found, found == expected)


def _timing(gpu: Gpu, warnings: list[str]) -> Iterator[Row]:
    lengths = {"baseline": _KERNEL_S, "same": _KERNEL_S, "slower": _SLOWER * _KERNEL_S}
    launches = {label: launch_of(gpu, seconds=seconds) for label, seconds in lengths.items()}
    for launch in launches.values():
        launch.in_effect.cpu_layers = []  # placement has its own rows
    timing = latency.sample(
        launches["baseline"].context,
        launches,
        lambda rounds, alive, left: dict.fromkeys(alive, True) if len(rounds) < _ROUNDS else {},
        budget_s=20,
    )
    warnings += timing.warnings
    for version in timing.versions.values():
        if version.status != "ok":
            raise ProbeError(version.status, version.message or version.status)

    def latency_s(label: str) -> float:
        return median(sequential.seconds(round_[label], "latency") for round_ in timing.rounds)

    check, expected = "Stopped processes share the GPU", "inferences alternate"
    if timing.schedule == "inferences":
        yield Row(check, expected, expected, "ok")
    else:
        yield Row(check, expected, "it admits one process, so processes alternate", "not measured")
    yield _near("Latency", 1000 * _KERNEL_S, 1000 * latency_s("baseline"), " ms")
    yield _near("Ratio of equal kernels", 1, latency_s("same") / latency_s("baseline"), "×")
    yield _near("Ratio of a longer kernel", _SLOWER, latency_s("slower") / latency_s("baseline"), "×")
    if clocks := timing.clocks_mhz:
        yield Row("Clock while timing", "a reading", f"{min(clocks)} to {max(clocks)} MHz", "ok")
    else:
        yield Row("Clock while timing", "a reading", "NVML gives none", "not measured")


def _rows(gpu: Gpu, warnings: list[str]) -> Iterator[Row]:
    groups: dict[str, Callable[[Gpu], Iterator[Row]]] = {
        "Kernel": _kernel,
        "Memory": _memory,
        "Placement": _placement,
        "Timing": lambda gpu: _timing(gpu, warnings),
    }
    for name, group in groups.items():
        try:
            yield from group(gpu)
        except ProbeError as error:
            yield Row(name, "it runs", error.message, "FAILED")
            if group is _kernel:  # every other check needs it
                return


def _table(rows: list[Row]) -> str:
    cells = [[" ".join(cell.replace("|", "/").split()) for cell in row] for row in rows]
    cells.insert(0, [name.capitalize() for name in Row._fields])
    widths = [min(max(map(len, column)), 50) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def _no_gpu() -> int:
    print(f"There is no GPU to test: {driver.obstacle() or 'the driver lists none'}.")
    return 3


def run() -> int:
    """Names neither the machine nor the GPU's UUID, since the table is meant to be published."""
    if driver.obstacle() or not gpus.usable():
        return _no_gpu()
    started, gpu = time.monotonic(), gpus.usable()[0]
    host = machine.host(gpu)
    print(f"inferdiff {__version__} on Python {sys.version.split()[0]}, {host.system}")
    print(
        f"{gpu.name}, compute capability {gpu.capability}, {(gpu.memory_bytes or 0) // MIB} MiB, "
        f"driver {gpu.driver or 'unknown'} (CUDA {gpu.driver_cuda})\n",
        flush=True,
    )
    warnings: list[str] = []
    rows = list(_rows(gpu, warnings))
    results = [row.result for row in rows]
    counts = ", ".join(f"{results.count(result)} {result}" for result in dict.fromkeys(results))
    print(f"{_table(rows)}\n\n{counts}, in {time.monotonic() - started:.0f} s.", *warnings, sep="\n")
    return 1 if "FAILED" in results else 3 if "not measured" in results else 0
