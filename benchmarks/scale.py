"""Plans, judges and renders 50 models × 20 versions, and a tenth of that. `scale.py FOLDER` keeps the reports.

Only one small run is measured. Its results are copied to every place in the large plan.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import setting

from inferdiff.plan.runs import RunFolder
from support import networks
from support.workdir import Workdir

times = {}


def configure(work, models, versions):
    entries = [{"name": f"v{at}", "version": "1.19", "env": {"COPY": str(at)}} for at in range(versions)]
    named = {f"model{at}": networks.convolutions(20) for at in range(models)}
    return work.configure(frameworks={"onnxruntime": entries}, models=named, timing={"budget_s": 8})


def copy_results(source, work):
    os.chdir(work.path)
    shutil.copytree(source / "results/tensors", "results/tensors")
    for path, job in RunFolder.latest().read_plan().jobs.items():
        result = source.results(job.kind)[0]
        if job.kind == "latency":
            like = {label: f"onnxruntime v{at % 2}" for at, label in enumerate(job.subjects)}
            result["versions"] = {label: result["versions"][other] for label, other in like.items()}
            result["rounds"] = [{label: one[other] for label, other in like.items()} for one in result["rounds"]]
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(json.dumps(result))


with tempfile.TemporaryDirectory() as name:
    scratch = Path(sys.argv[1] if sys.argv[1:] else name).resolve()
    scratch.mkdir(exist_ok=True)
    source = configure(Workdir(scratch / "source"), 1, 2).snakemake()
    for models in (5, 50):
        work = configure(Workdir(scratch / str(models)), models, 20)
        with setting.stopwatch(times, f"plan {models}"):
            work.snakemake("-n")
        work.snakemake("prepare")
        copy_results(source, work)
        with setting.stopwatch(times, f"report {models}"):
            work.snakemake()
        assert work.ran == []
        assert len(work.report["cases"]) == 20 * models

print(
    *(
        f"{step}: ten times the size takes {times[f'{step} 50'] / times[f'{step} 5']:.1f}× the time"
        for step in ("plan", "report")
    ),
    sep="\n",
)
