"""From empty caches to latency and memory verdicts on two releases: inferdiff, and each back end of asv."""

import json
import tempfile
from pathlib import Path

import setting

from inferdiff.envs import settings
from support.workdir import Workdir

RELEASES = ["1.16.3", "1.19.2"]
BENCHMARKS = "def time_infer():\n    session.run(None, inputs)\ndef peakmem_infer():\n    session.run(None, inputs)\n"
times = {}

with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    work = Workdir(scratch / "ours")
    work.configure(
        frameworks={"onnxruntime": RELEASES}, models={"m": setting.ten_ms_model()}, probes=["memory", "latency"]
    )
    work.env["INFERDIFF_CACHE"] = str(scratch / "cache")
    with setting.stopwatch(times, "inferdiff"):
        work.inferdiff("run", expect=[0, 1, 3])
    print(*(work.finding(aspect)["summary"] for aspect in ("latency", "peak_memory")), sep="\n")

    whole = Workdir(scratch / "whole")
    whole.env["INFERDIFF_CACHE"] = str(scratch / "another cache")
    with setting.stopwatch({}, "compare, with every probe"):
        whole.inferdiff(
            "compare", work / "m.onnx", *(f"onnxruntime=={release}" for release in RELEASES), expect=[0, 1, 3]
        )

    peers = setting.install_peers(scratch / "peers")
    for backend in ("uv", "virtualenv", "rattler"):
        folder = scratch / backend
        (folder / "benchmarks").mkdir(parents=True)
        (folder / "benchmarks/__init__.py").touch()
        (folder / "benchmarks/infer.py").write_text(setting.SESSION.format(path=str(work / "m.onnx")) + BENCHMARKS)
        config = {
            "version": 1,
            "project": "p",
            "repo": ".",
            "branches": ["main"],
            "environment_type": backend,
            "pythons": ["3.11"],
        }
        config |= {
            "matrix": {"req": {"pip+onnxruntime": RELEASES, "pip+numpy": ["1.26.4"]}},
            "conda_channels": ["conda-forge"],
        }
        config |= {step: [] for step in ("build_command", "install_command", "uninstall_command")}
        (folder / "asv.conf.json").write_text(json.dumps(config))
        setting.repository(folder)
        variables = settings.uv_environment() | {
            name: str(folder / "cache") for name in ("XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR")
        }
        variables["PATH"] = f"{peers}:{variables['PATH']}"
        setting.quietly([peers / "asv", "machine", "--yes"], folder, **variables)
        try:
            with setting.stopwatch(times, f"asv with {backend}"):
                setting.quietly([peers / "asv", "run", "HEAD^!"], folder, **variables)
        except AssertionError as error:
            print(f"asv with {backend} failed: {str(error)[-300:]}")

ours = times.pop("inferdiff")
print(f"inferdiff is {min(times.values()) / ours:.1f}× as fast as asv's fastest")
