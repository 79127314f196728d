"""Whether a function that wraps one model gets that model's ratio, for a slowdown that is planted in the framework."""

import tempfile
from pathlib import Path

import setting

from inferdiff import words
from support import networks
from support.workdir import Workdir, slowed

for name, model in {"0.1 ms": networks.convolutions(2, 24), "10 ms": setting.ten_ms_model()}.items():
    for share in (0, 0.1, 0.5):
        with tempfile.TemporaryDirectory() as scratch:
            work = Workdir(Path(scratch)).write({"wrapper.py": setting.WRAPPER})
            work.configure(
                frameworks={"onnxruntime": [slowed("old", share=0), slowed("new", share=share)]},
                models={"m": model, "function": "wrapper.py:infer"},
                probes=["latency"],
            ).snakemake()
            found = [work.finding("latency", model=one) for one in ("m", "function")]
        lows, highs = zip(*(one["interval"] for one in found), strict=True)
        shown = ", function ".join(words.estimate(one["ratio"], one["interval"]) for one in found)
        overlap = "overlap" if max(lows) <= min(highs) else "DO NOT overlap"
        print(f"{name}, planted +{share:.0%}: model {shown}; the intervals {overlap}", flush=True)
