"""False alarms and detection of timing verdicts, through the real workflow, beside asv and pyperf."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import setting

from inferdiff.files import read_record
from inferdiff.records.timing import Timing
from inferdiff.stats import sequential
from support import simulation
from support.workdir import ROOT, Workdir, planted

ROWS = [(0.0, 0.05), (0.10, 0.05), (0.03, 0.01), (0.03, 0.05)]  # the planted share, and the tolerance
NEIGHBOUR = "import numpy\na = numpy.ones(1 << 23)\nwhile True: a *= 1.0"  # a core, and the memory bus


@contextmanager
def neighbour(busy):
    process = subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) if busy else None
    try:
        yield
    finally:
        if process:
            process.kill()
            process.wait()


def our_trials(folder, share, tolerance, count):
    """Each trial is a model of one run, and so a timing job of its own."""
    work = Workdir(folder).configure(
        frameworks={"onnxruntime": [planted("a", "slower=0"), planted("b", f"slower={share}")]},
        models={f"trial{number}": setting.ten_ms_model() for number in range(count)},
        probes=["latency"],
        tolerance={"latency": tolerance},
    )
    work.snakemake()
    for model in work.config["models"]:
        findings = {one["aspect"]: one for one in work.report["findings"] if one["model"] == model}
        yield findings, read_record(work / work.case("b", model=model)["results"]["latency"], Timing)


class Peers:
    def __init__(self, folder):
        self.folder, self.python = folder, setting.runtime_python()
        (folder / "benchmarks").mkdir(parents=True)
        self.bin = setting.install_peers(folder / "peers")
        setting.uv(
            "pip", "install", "--python", self.python, "--target", folder / "lib", "asv-runner", setting.PEERS[1]
        )
        # asv drops PYTHONPATH, so a wrapper sets it.
        path = f"{folder / 'lib'}:{ROOT / 'tests/support/planted'}"
        (folder / "python").write_text(f'#!/bin/sh\nPYTHONPATH="{path}" exec "{self.python}" "$@"\n')
        self.python = folder / "python"
        self.python.chmod(0o755)
        (folder / "m.onnx").write_bytes(setting.ten_ms_model().SerializeToString())
        session = setting.SESSION.format(path=str(folder / "m.onnx"))
        (folder / "benchmarks/__init__.py").touch()
        (folder / "benchmarks/infer.py").write_text(session + "def time_infer():\n    session.run(None, inputs)\n")
        (folder / "timed.py").write_text(
            session + "import pyperf\npyperf.Runner().bench_func('infer', session.run, None, inputs)\n"
        )
        (folder / "asv.conf.json").write_text(
            json.dumps(
                {"version": 1, "project": "p", "environment_type": "virtualenv", "repo": ".", "branches": ["main"]}
            )
        )
        self.commits = setting.repository(folder)
        self.run(self.bin / "asv", "machine", "--yes")

    def run(self, *command, share=0):
        return setting.quietly(command, self.folder, HOME=str(self.folder), PLANT=f"slower={share}")

    def verdicts(self, share):
        for commit, own in zip(self.commits, (0, share), strict=True):
            self.run(
                self.bin / "asv",
                "run",
                "-E",
                f"existing:{self.python}",
                "--set-commit-hash",
                commit,
                "--record-samples",
                share=own,
            )
        row = next(
            line for line in self.run(self.bin / "asv", "compare", *self.commits).splitlines() if "time_infer" in line
        )
        mark = row.split("|")[1].strip()
        for side, own in (("a.json", 0), ("b.json", share)):
            (self.folder / side).unlink(missing_ok=True)
            self.run(
                self.python,
                "timed.py",
                "--fast",
                "--quiet",
                "--inherit-environ",
                "PYTHONPATH,PLANT",
                "-o",
                side,
                share=own,
            )
        said = self.run(self.bin / "pyperf", "compare_to", "a.json", "b.json")
        return {
            "asv": {"+": "regressed", "-": "improved"}.get(mark, "no change"),
            "pyperf": "regressed" if "slower" in said else "improved" if "faster" in said else "no change",
        }


def tally(verdicts):
    verdicts = list(verdicts)
    return ", ".join(f"{verdicts.count(one)} {one}" for one in sorted(set(verdicts))) + f" of {len(verdicts)}"


def recorded_rounds(timing):
    for one in timing.rounds:
        a, b = one.get("onnxruntime a"), one.get("onnxruntime b")
        if a.turns_s and b.turns_s:
            found = sequential.estimate([one], "onnxruntime a", "onnxruntime b", "latency")
            sides = ((a, found.baseline), (b, found.baseline * found.ratio))
            yield [
                [round(seconds, 7) for seconds in (side.load_s, side.first_inference_s, latency)]
                for side, latency in sides
            ]


def simulate(count):
    for share, tolerance in ROWS:
        found = list(simulation.trials(count if share == 0 else count // 10, 1 + share, tolerance))
        held = sum(low <= 1 + share <= high for _, (low, high) in found) / len(found)
        print(
            f"simulated +{share:.0%}, tolerance {tolerance:.0%}: {tally(one['latency'] for one, _ in found)}; "
            f"held {held:.2%}"
        )
        if share == 0:
            alarms = [bool({"regressed", "improved"} & set(one.values())) for one, _ in found]
            reports = [any(alarms[at : at + 20]) for at in range(0, len(alarms), 20)]
            print(f"  reports of 20 comparisons with an alarm: {sum(reports)} of {len(reports)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30, help="for each row; half run beside a busy neighbour")
    parser.add_argument("--peer-trials", type=int, default=6, help="the same, for asv and pyperf")
    parser.add_argument("--simulated", type=int, default=20_000, help="trials of identical builds")
    parser.add_argument("--record", action="store_true", help="store this run's noise for the simulations")
    options = parser.parse_args()
    noise = []
    with tempfile.TemporaryDirectory() as scratch:
        peers = Peers(Path(scratch, "peers")) if options.peer_trials else None
        for row, (share, tolerance) in enumerate(ROWS):
            for busy in (False, True) if options.trials else ():
                with neighbour(busy):
                    ours = list(
                        our_trials(Path(scratch, f"{row}{busy}"), share, tolerance, math.ceil(options.trials / 2))
                    )
                    # The last row has the same pair as the one before, and the peers have no tolerance to set.
                    theirs = [peers.verdicts(share) for _ in range(options.peer_trials // 2 if row < 3 else 0)]
                latency = [found["latency"] for found, _ in ours]
                held = sum(one["interval"][0] <= 1 + share <= one["interval"][1] for one in latency)
                alarms = sum(
                    any(one["verdict"] in ("regressed", "improved") for one in found.values()) for found, _ in ours
                )
                walls = [timing.wall_s for _, timing in ours]
                print(
                    f"+{share:.0%}, tolerance {tolerance:.0%}, {'busy' if busy else 'idle'}: "
                    f"{tally(one['verdict'] for one in latency)}"
                )
                print(
                    f"  any alarm {alarms}; interval held {held}; "
                    f"job's wall time: median {median(walls):.1f} s, most {max(walls):.1f} s"
                )
                for peer in theirs[0] if theirs else ():
                    print(f"  {peer}: {tally(one[peer] for one in theirs)}")
                sys.stdout.flush()
                noise += [one for _, timing in ours for one in recorded_rounds(timing) if share == 0]
    if options.record:
        simulation.NOISE.write_text(json.dumps(noise, separators=(",", ":")) + "\n")
    simulate(options.simulated)


if __name__ == "__main__":
    main()
