"""False alarms, detection and speed of timing verdicts, through the real workflow, on all three frameworks."""

import argparse
import itertools
import json
import math
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import setting

from inferdiff.files import read_record
from inferdiff.records.timing import Timing
from inferdiff.system import OS
from support import networks, simulation, workloads
from support.neighbours import neighbours
from support.workdir import Workdir, slowed

RELEASES = [
    ("onnxruntime", "onnxruntime", "1.19"),
    ("opencv", "cv2", "4.8"),
    ("openvino", "openvino", "2024.4"),
    ("opencv", "cv2", "4.5.5"),  # its speed depends on the layout of its memory
]
SIZES = ("0.1 ms", "10 ms", "0.3 s")


class Row(NamedTuple):
    sizes: tuple[str, ...]  # the trials take these in turn, on each release
    ratio: float = 1  # the true one
    candidate: dict = {}
    both: dict = {}
    threads: int = 1
    aspect: str = "latency"


ROWS = {
    "identical": Row(SIZES),
    "identical, 2 threads": Row(SIZES, threads=2),
    "+10% as work": Row(SIZES, 1.1, {"share": 0.1}),
    "+10% as a sleep": Row(SIZES[1:], 1.1, {"sleep": 0.1}),  # no sleep is as short as 10 microseconds
    "+2.5%": Row(SIZES[:2], 1.025, {"share": 0.025}),
    "a speed of 1 to 1.3": Row(SIZES[:2], both={"drawn": 0.3}),
    "1 or 1.4": Row(SIZES[1:], both={"halves": 0.4}),
    "1 or 1.4, and +20%": Row(SIZES[1:], 1.2, {"share": 0.2}, {"halves": 0.4}),
    "one of 20 samples": Row(("10 ms",), 1.45, {"marked": 9}),
    "100 ms in every 25th": Row(("10 ms",), math.nan, {"every": 25}, aspect="latency_p99"),
}


class Trial(NamedTuple):
    release: str
    size: str
    gated: dict[str, dict]  # the findings, by aspect
    timing: Timing


def model(size, release):
    if size == "0.1 ms":
        return networks.convolutions(2, side=24, channels=16)
    layers = len(setting.ten_ms_model().graph.node) / (3 if release == "4.5.5" else 1)  # it has no Winograd
    if size == "10 ms":
        return networks.convolutions(max(round(layers), 1), side=56, channels=64)
    return networks.convolutions(round(layers * 30 / 4), side=112, channels=64)


def trials(work, row, release, count, busy):
    """Each trial is a model of one run, and so a timing job of its own."""
    framework, module, version = release
    sizes = {f"m{at}": size for at, size in zip(range(count), itertools.cycle(row.sizes))}
    models = {name: {"path": model(size, version)} for name, size in sizes.items()}
    for entry in models.values() if "marked" in row.candidate else ():
        entry["samples"] = workloads.one_marked(work / "samples", entry["path"])
    versions = [slowed("a", module, version, **row.both), slowed("b", module, version, **row.both | row.candidate)]
    work.configure(frameworks={framework: versions}, models=models, probes=["latency"], threads=row.threads)
    with neighbours(busy):
        work.snakemake()
    for name, size in sizes.items():
        gated = {one["aspect"]: one for one in work.report["findings"] if one["model"] == name}
        timing = read_record(work / work.case("b", model=name)["results"]["latency"], Timing)
        yield Trial(f"{framework} {version}", size, gated, timing)


def show(title, row, done):
    answers = [trial.gated[row.aspect] for trial in done]
    regressed = sum(one["verdict"] == "regressed" for one in answers)
    no_worse = sum(one["no_worse"] for one in answers)
    intervals = list(filter(None, (trial.gated["latency"]["interval"] for trial in done)))
    held = sum(low <= row.ratio <= high for low, high in intervals)
    alarms = sum(any(one["verdict"] in ("regressed", "improved") for one in trial.gated.values()) for trial in done)
    walls = [trial.timing.wall_s for trial in done]
    print(
        f"{title}: {len(done)} trials, {regressed} regressed, {no_worse} no worse; {alarms} with any alarm; "
        + f"{held} of {len(intervals)} intervals held; " * (not math.isnan(row.ratio))
        + f"median {median(walls):.1f} s, most {max(walls):.1f} s",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help="by default, all")
    parser.add_argument("--trials", type=int, default=6, help="for each row, load and release")
    parser.add_argument("--load", choices=["idle", "busy"], help="by default, both")
    parser.add_argument("--size", choices=SIZES, help="in place of the rows' own")
    parser.add_argument("--keep", type=Path, help="a folder for the working directories")
    parser.add_argument("--record", action="store_true", help="store the noise of `identical`, which the tests replay")
    options = parser.parse_args()
    print(OS.cpu())
    with tempfile.TemporaryDirectory() as scratch:
        (root := options.keep or Path(scratch)).mkdir(exist_ok=True)
        for title, load in itertools.product(options.rows, [options.load] if options.load else ["idle", "busy"]):
            row, done = ROWS[title]._replace(sizes=(options.size,)) if options.size else ROWS[title], []
            for at, release in enumerate(RELEASES):
                work = Workdir(root / f"{list(ROWS).index(title)}-{load}-{at}")
                done += trials(work, row, release, options.trials, load == "busy")
            for part in (*row.sizes, *dict.fromkeys(trial.release for trial in done)):
                if own := [trial for trial in done if part in (trial.size, trial.release)]:
                    show(f"  {part}", row, own)
            show(f"{title}, {load}", row, done)
            if options.record and title == "identical":
                noise = [round_ for trial in done for round_ in simulation.recording(trial.timing)]
                simulation.noise_file(load).write_text(json.dumps(noise, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
