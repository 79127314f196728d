"""False alarms, detection and speed of timing verdicts, through the real workflow, on all three frameworks."""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import setting

from inferdiff.files import read_record
from inferdiff.records.timing import Timing
from inferdiff.stats import sequential
from support import networks, simulation
from support.workdir import Workdir, slowed

RELEASES = [
    ("onnxruntime", "onnxruntime", "1.19"),
    ("opencv", "cv2", "4.8"),
    ("openvino", "openvino", "2024.4"),
    ("opencv", "cv2", "4.5.5"),
]
NEIGHBOUR = "import numpy\na = numpy.ones(1 << 23)\nwhile True: a *= 1.0"  # a core, and the memory bus


class Row(NamedTuple):
    trials: int  # for each release and each size of model
    sizes: tuple[str, ...] = ("0.1 ms", "10 ms")
    share: float = 0
    every: int = 0
    tolerance: float = 0.05
    threads: int = 1
    versions: int = 2
    busy: bool = False


ROWS = {
    "identical, 0.1 ms": Row(20, sizes=("0.1 ms",)),
    "identical, 10 ms": Row(6, sizes=("10 ms",)),
    "identical, busy": Row(3, busy=True),
    "identical, 2 threads": Row(2, threads=2),
    "identical, 2 threads, busy": Row(1, threads=2, busy=True),
    "identical, 4 versions": Row(1, versions=4),
    "identical, 0.3 s": Row(1, sizes=("0.3 s",)),
    "+10%": Row(3, share=0.1),
    "+10%, busy": Row(1, share=0.1, busy=True),
    "+10%, 0.3 s": Row(1, sizes=("0.3 s",), share=0.1),
    "+2% at 1%": Row(3, sizes=("10 ms",), share=0.02, tolerance=0.01),
    "100 ms in every 25th": Row(3, sizes=("10 ms",), every=25),
}


class Trial(NamedTuple):
    name: str
    findings: list[dict]
    gated: dict[str, dict]  # by aspect, those of the last version against the first
    timing: Timing


@contextmanager
def neighbour(busy):
    process = subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) if busy else None
    try:
        yield
    finally:
        if process:
            process.kill()
            process.wait()


def model(size, release):
    if size == "0.1 ms":
        return networks.convolutions(2, side=24, channels=16)
    layers = len(setting.ten_ms_model().graph.node) / (3 if release == "4.5.5" else 1)  # it has no Winograd
    if size == "10 ms":
        return networks.convolutions(max(round(layers), 1), side=56, channels=64)
    return networks.convolutions(round(layers * 30 / 4), side=112, channels=64)


def trials(folder, row, release, scale):
    """Each trial is a model of one run, and so a timing job of its own."""
    framework, module, version = release
    versions = [slowed(f"v{at}", module, version) for at in range(row.versions - 1)]
    versions.append(slowed("last", module, version, row.share, row.every))
    count = max(round(row.trials * scale), 1)
    work = Workdir(folder).configure(
        frameworks={framework: versions},
        models={f"{size} {number}": model(size, version) for size in row.sizes for number in range(count)},
        probes=["latency"],
        threads=row.threads,
        tolerance={"latency": row.tolerance},
    )
    with neighbour(row.busy):
        work.snakemake()
    for name in work.config["models"]:
        findings = [one for one in work.report["findings"] if one["model"] == name]
        gated = {one["aspect"]: one for one in findings if (one["baseline"], one["candidate"]) == ("v0", "last")}
        timing = read_record(work / work.case("last", model=name)["results"]["latency"], Timing)
        yield Trial(f"{framework} {version}, {name}", findings, gated, timing)


def show(title, row, done):
    answers = [trial.gated["latency_p99" if row.every else "latency"] for trial in done]
    regressed = sum(one["verdict"] == "regressed" for one in answers)
    no_worse = sum(one["no_worse"] and one["verdict"] != "regressed" for one in answers)
    intervals = [trial.gated["latency"]["interval"] for trial in done]
    held = sum(low <= 1 + row.share <= high for low, high in filter(None, intervals))
    alarms = sum(any(one["verdict"] in ("regressed", "improved") for one in trial.findings) for trial in done)
    walls = [trial.timing.wall_s for trial in done]
    sampling = sum(trial.timing.sampling_s for trial in done) / sum(walls)
    print(
        f"{title}: {len(done)} trials, {regressed} regressed, {no_worse} no worse; {alarms} with any alarm; "
        f"{held} of {len(list(filter(None, intervals)))} intervals held; "
        f"median {median(walls):.1f} s, most {max(walls):.1f} s, {sampling:.0%} of it sampling",
        flush=True,
    )


def recorded_noise(trial):
    """The ratio of latency in each round of two identical builds."""
    labels = list(trial.timing.versions)
    found = (sequential.estimate([round_], labels[0], labels[-1], "latency") for round_ in trial.timing.rounds)
    return [round(estimate.ratio, 4) for estimate in found if estimate]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help="by default, all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    parser.add_argument("--keep", type=Path, help="a folder for the working directories")
    parser.add_argument("--record", action="store_true", help="store this run's noise for the tests' simulations")
    options = parser.parse_args()
    noise = []
    with tempfile.TemporaryDirectory() as scratch:
        (root := options.keep or Path(scratch)).mkdir(exist_ok=True)
        for title in options.rows:
            row, done = ROWS[title], []
            for at, release in enumerate(RELEASES):
                own = list(trials(root / f"{list(ROWS).index(title)}-{at}", row, release, options.scale))
                show(f"  {release[0]} {release[2]}", row, own)
                done += own
            show(title, row, done)
            if title in ("identical, 0.1 ms", "identical, 10 ms", "identical, busy"):
                noise += map(recorded_noise, done)
    if options.record:
        simulation.NOISE.write_text(json.dumps(noise, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
