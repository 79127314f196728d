"""Looks into a reproducer's folder, and runs it as its reader would."""

import subprocess
import sys

import numpy as np
import onnx

from inferdiff.envs import install, settings
from inferdiff.envs.lock import Request, find_lock


class Folder:
    def __init__(self, work, finding, *flags, expect=(0,)):
        self.said = work.inferdiff("reproduce", finding["id"], *flags, expect=expect).stdout
        self.path = work / "reproducers" / finding["id"]
        self.files = {path.name: path.read_bytes() for path in self.path.iterdir() if path.is_file()}
        self.issue, self.script = (self.files[name].decode() for name in ("issue.md", "reproduce.py"))

    @property
    def size_bytes(self):
        return sum(map(len, self.files.values()))

    @property
    def model(self):
        return onnx.load(self.path / "model.onnx")

    @property
    def operators(self):
        return [node.op_type for node in self.model.graph.node]

    @property
    def inputs(self):
        return list(np.load(self.path / "inputs.npz").values())

    def in_plain_environments(self):
        """Virtual environments made from the folder's own files."""
        for side in ("baseline", "candidate"):
            shipped = ("opencv", "4.8") if b"python=3.9" in self.files[f"{side}.yaml"] else ("onnxruntime", "1.32")
            lock = find_lock(Request(shipped[0], "release", "-".join(shipped)))
            python = install.prefix_of(lock, "rattler") / "bin/python"
            for words in (
                ["venv", "--python", python, side],
                ["pip", "install", "--python", f"{side}/bin/python", "-r", f"{side}.txt"],
            ):
                command = [sys.executable, "-m", "uv", "-q", *words]
                subprocess.run(command, cwd=self.path, env=settings.uv_environment(), check=True)
            command = [f"{side}/bin/python", "reproduce.py", side]
            yield subprocess.run(command, cwd=self.path, capture_output=True, text=True)
