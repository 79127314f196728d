"""Twenty nightlies of the real ONNX Runtime on a local index, with a planted step and drift; and 1,000 runs."""

import json
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import setting

from inferdiff.files import write_record
from support import networks, nights, package_server
from support.workdir import Workdir

PLANT = """
import time as _time
__version__, _run = "{version}", InferenceSession.run

def _slower(*arguments):
    started = _time.thread_time()
    outputs = _run(*arguments)
    until = started + (_time.thread_time() - started) * {factor}
    while _time.thread_time() < until:
        pass
    return outputs

InferenceSession.run = _slower
"""
STEP_NIGHT, STEP, DRIFT = 14, 1.2, 1.01


def publish(root, night):
    version, factor = f"1.20.0.dev{night}", DRIFT ** (night - 1) * (STEP if night >= STEP_NIGHT else 1)
    package = next(setting.runtime_python().parents[1].glob("lib/python3.*/site-packages/onnxruntime"))
    folder, info = root / "simple/onnxruntime", f"onnxruntime-{version}.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    tag = "cp{0}-cp{0}-linux_x86_64".format(package.parents[1].name.removeprefix("python").replace(".", ""))
    with zipfile.ZipFile(folder / f"onnxruntime-{version}-{tag}.whl", "w") as wheel:
        for file in (file for file in package.rglob("*") if file.suffix == ".py" or ".so" in file.name):
            more = PLANT.format(version=version, factor=factor) if file == package / "__init__.py" else ""
            wheel.writestr(str(file.relative_to(package.parent)), file.read_bytes() + more.encode())
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")
    (folder / "index.html").write_text("".join(f'<a href="{one.name}">{one.name}</a>' for one in folder.glob("*.whl")))


def nightlies(work, root):
    with package_server.serving(root) as address:
        versions = ["1.19", {"name": "nightly", "version": "latest", "index": f"{address}/simple"}]
        work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.convolutions(2, 56, 64)})
        for night in range(1, 21):
            publish(root, night)
            work.inferdiff("run", "--update", "--config", "timing={budget_s: 15}", expect=[0, 1, 3])
            print(f"night {night}: {work.finding('latency')['ratio']:.3f}", flush=True)
    print(f"Planted: {DRIFT} times as slow each night, and {STEP} times from night {STEP_NIGHT} on.")
    print(work.inferdiff("history").stdout)


def many_runs(work):
    for night in range(1000):
        run = nights.run(night, random.gauss(1.3 if night >= 600 else 1, 0.008), models="abc")
        write_record(work / f"results/history/{run.id}.json", run, compact=True)
    for flags in [[], ["--json"]] * 3:
        started = time.monotonic()
        printed = work.inferdiff("history", *flags).stdout
        print(f"1,000 runs of 3 models, history {' '.join(flags)}: {time.monotonic() - started:.2f} s")
    print([(step["model"], step["aspect"], step["run"]) for step in json.loads(printed)["steps"]])
    started = time.monotonic()
    subprocess.run([sys.executable, "-c", "import pandas"], check=True)
    print(f"Importing pandas alone: {time.monotonic() - started:.2f} s")


with tempfile.TemporaryDirectory() as scratch:
    many_runs(Workdir(Path(scratch, "many")))
    nightlies(Workdir(Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/nightly")), Path(scratch, "index"))
