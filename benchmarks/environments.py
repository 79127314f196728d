"""Builds every shipped environment from empty caches: with our rules, and with Snakemake's `conda:` directive."""

import os
import tempfile
from pathlib import Path

import setting

from inferdiff.envs import conda
from inferdiff.envs.lock import Recipe
from support import networks
from support.workdir import BIN, ROOT, Workdir

FILES = sorted((ROOT / "envs").glob("*.yaml"))
times = {}

with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    frameworks = {}
    for file in FILES:
        frameworks.setdefault(file.stem.split("-")[0], []).append(file.stem.split("-")[1])
    work = Workdir(scratch / "ours").configure(frameworks=frameworks, models={"m": networks.tiny()})
    work.env["INFERDIFF_CACHE"] = str(scratch / "cache")
    with setting.stopwatch(times, "inferdiff"):
        work.inferdiff("prepare")

    conda.install(conda.solve(Recipe(["conda-forge"], ["conda"], [])), scratch / "conda")
    rules = [
        f"rule r{at}:\n    output: '{at}'\n    conda: '{file}'\n    shell: 'touch {{output}}'\n"
        for at, file in enumerate(FILES)
    ]
    (scratch / "Snakefile").write_text(
        f"rule all:\n    input: {[str(at) for at in range(len(FILES))]}\n" + "".join(rules)
    )
    caches = {"CONDA_PKGS_DIRS": str(scratch / "packages"), "PIP_CACHE_DIR": str(scratch / "pip")}
    with setting.stopwatch(times, "conda:"):
        command = [BIN / "snakemake", "--cores", "4", "--sdm", "conda", "--conda-create-envs-only"]
        setting.quietly(command, scratch, PATH=f"{scratch}/conda/bin:{os.environ['PATH']}", **caches)

print(f"{len(FILES)} environments: {times['conda:'] / times['inferdiff']:.1f}× as fast")
