"""What asv and pyperf say of the planted slowdowns that calibration.py gives to inferdiff."""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import setting

from support.neighbours import neighbours
from support.workdir import ROOT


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=6, help="for each row; half run beside a busy neighbour")
    count = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as scratch:
        peers = Peers(Path(scratch, "peers"))
        for share in (0, 0.1, 0.03):
            verdicts = Counter()
            for trial in range(count):
                with neighbours(busy=trial % 2):
                    verdicts.update(peers.verdicts(share).items())
            print(f"+{share:.0%}:", *(f"{peer} {verdict} {n}," for (peer, verdict), n in sorted(verdicts.items())))


if __name__ == "__main__":
    main()
