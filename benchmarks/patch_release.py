"""How often, and how soon, a harmless patch release passes the gate: the int8 MiniLM at 2 threads."""

import tempfile
from collections import Counter
from pathlib import Path

import setting

from support.workdir import Workdir

MODEL = "hf://Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"
COMMAND = ["compare", MODEL, "onnxruntime==1.23.1", "onnxruntime==1.23.2", "--threads", "2"]
times, codes = {}, Counter()

with tempfile.TemporaryDirectory() as name:
    Workdir(Path(name, "warm")).inferdiff(*COMMAND, "--probes", "outputs")
    for trial in range(10):
        with setting.stopwatch(times, f"trial {trial}"):
            codes[Workdir(Path(name, str(trial))).inferdiff(*COMMAND, expect=[0, 1, 3]).returncode] += 1
print(f"exit codes: {dict(codes)}; {min(times.values()):.0f} to {max(times.values()):.0f} s")
