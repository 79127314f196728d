"""A working directory, driven through the real commands."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
SNAKEMAKE = [BIN / "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "4"]
MIB = 1 << 20


def planted(name, fault=None):
    """The real ONNX Runtime 1.19, with a fault of support/planted."""
    variables = {"PYTHONPATH": str(ROOT / "tests/support/planted"), "PLANT": fault or name}
    return {"name": name, "version": "1.19", "env": variables}


def faulty(name, fault, where="True"):
    """The real ONNX Runtime 1.19, with a fault of support/planted_at_settings."""
    variables = {"PYTHONPATH": str(ROOT / "tests/support/planted_at_settings"), "FAULT_MODE": fault, "WHERE": where}
    variables["PLANTED_NAME_MODE"] = name  # Versions that differ in nothing would share their results.
    return {"name": name, "version": "1.19", "env": variables}


def slowed(name, module="onnxruntime", version="1.19", **delays):
    """A real release with the delays of support/planted_delays."""
    variables = {"SLOW_MODULE": module, "SLOW_BY": json.dumps(delays)}
    return {
        "name": name,
        "version": version,
        "env": {"PYTHONPATH": str(ROOT / "tests/support/planted_delays")} | variables,
    }


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def with_default_signals():
    """A shell's background job ignores SIGINT, `nohup` ignores SIGHUP, and children inherit both."""
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


class Workdir:
    bin = BIN

    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(exist_ok=True)
        self.env = dict(os.environ)

    def __truediv__(self, name):
        return self.path / name

    def configure(self, **config):
        """ONNX models may be given as objects, alone or under `path`."""
        for name, entry in config.get("models", {}).items():
            entry = config["models"][name] = entry if isinstance(entry, dict) else {"path": entry}
            if isinstance(entry.get("path"), onnx.ModelProto):
                onnx.save(entry["path"], self / f"{name}.onnx")
                entry["path"] = f"{name}.onnx"
        self.config = {"targets": ["cpu"], "explain": False} | config
        return self.update()

    def write(self, files):
        """Texts and ONNX models, by their paths."""
        for name, content in files.items():
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            is_text = isinstance(content, str)
            (self / name).write_bytes(textwrap.dedent(content).encode() if is_text else content.SerializeToString())
        return self

    def update(self, **config):
        self.config |= config
        (self / "config.yaml").write_text(json.dumps(self.config, ensure_ascii=False))
        return self

    def call(self, command, expect):
        done = subprocess.run(command, cwd=self.path, env=self.env, capture_output=True, text=True, timeout=900)
        assert done.returncode in expect, done.stdout[-3000:] + done.stderr[-6000:]
        assert "Traceback" not in done.stderr
        return done

    def start(self, *arguments, command=SNAKEMAKE):
        with (self / "started.log").open("w") as log:
            return subprocess.Popen(
                [*command, *arguments],
                cwd=self.path,
                env=self.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=with_default_signals,
            )

    def snakemake(self, *arguments, expect=(0,)):
        """Keeps the titles of the measuring jobs that ran."""
        self.last = self.call([*SNAKEMAKE, *arguments], expect)
        self.ran = sorted(re.findall(r"inferdiff \| ((?!preparing).*)", self.last.stderr))
        return self

    def inferdiff(self, *arguments, expect=(0,)):
        return self.call([BIN / "inferdiff", *arguments], expect)

    @property
    def report(self):
        return json.loads((self / "reports/findings.json").read_text())

    def _one(self, kind, wanted):
        found = [one for one in self.report[kind] if wanted.items() <= one.items()]
        assert len(found) == 1, (wanted, found)
        return found[0]

    def case(self, version, **wanted):
        return self._one("cases", wanted | {"version": version})

    def finding(self, aspect, **wanted):
        return self._one("findings", wanted | {"aspect": aspect})

    def results(self, kind):
        return [json.loads(path.read_text()) for path in sorted((self / "results" / kind).glob("*.json"))]
