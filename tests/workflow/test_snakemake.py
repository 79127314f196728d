"""What a user of Snakemake expects of a workflow."""

import re
import sys

import pytest

from inferdiff.engine import snakemake_internals
from inferdiff.errors import UserError
from support import networks
from support.workdir import BIN, ROOT

PROBES = {"outputs", "memory", "latency", "leak", "layers", "batches"}
THROUGH_THE_API = f"""
from pathlib import Path
from snakemake.api import SnakemakeApi
from snakemake.settings.types import ConfigSettings, ResourceSettings

snakefile = Path({str(ROOT / "workflow/Snakefile")!r})
for threads in (1, 2):
    settings = ConfigSettings(config={{"threads": threads}})
    with SnakemakeApi() as api:
        workflow = api.workflow(ResourceSettings(cores=2), settings, snakefile=snakefile)
        workflow.dag().execute_workflow()
"""


@pytest.fixture(scope="module")
def run(shared_work):
    models = {"m": {"path": networks.tiny(["n", 4]), "batches": [2]}}
    return shared_work.configure(
        frameworks={"onnxruntime": ["1.19"]}, models=models, leak={"budget_s": 1}, timing={"budget_s": 1}
    ).snakemake("--set-resources", "memory:mem_mb=123")


def test_each_probe_has_a_rule_with_a_log_a_benchmark_and_resources_of_its_own(run):
    for probe in PROBES:
        assert [path.suffix for path in sorted(run.path.glob(f"results/logs/{probe}/**/cpu/m.*"))] == [".log", ".tsv"]
    blocks = re.findall(r"rule (\w+):\n(?:    .*\n)*?    resources: .*mem_mb=(\d+)", run.last.stderr)
    assert [rule for rule, megabytes in blocks if megabytes == "123"] == ["memory"]
    assert "version=onnxruntime-1.19, target=cpu, models=m" in run.last.stderr


def test_the_dag_and_the_summary_name_each_probe(run):
    assert set(re.findall(r'label = "(\w+)', run.snakemake("--dag").last.stdout)) >= PROBES
    assert {line.split("\t")[2] for line in run.snakemake("--summary").last.stdout.splitlines()} >= PROBES


def test_forcerun_measures_that_probe_again_and_no_other(run):
    assert run.snakemake("--forcerun", "layers").ran == ["layers of m on onnxruntime 1.19, cpu"]
    assert "rule report" in run.last.stderr


def test_snakemakes_own_report_holds_ours(run):
    said = run.inferdiff("run", "--report", "snakemake.html")
    assert "exit code" not in said.stdout
    assert "Adding report.html" in said.stderr
    assert (run / "snakemake.html").stat().st_size > (run / "reports/report.html").stat().st_size


def test_lint_misses_only_conda(work):
    complaints = re.findall(r"^    \* (.*)", work.snakemake("--lint", expect=[1]).last.stderr, re.MULTILINE)
    assert set(complaints) == {"Specify a conda environment or container for each rule.:"}


def test_as_a_module_it_takes_the_given_config_and_prefix_and_leaves_the_importers_marks(work):
    work.configure(models={"m": networks.tiny()})
    (work / "config.yaml").write_text("not: ours")
    (work / "Snakefile").write_text(f"""
module gate:
    snakefile: "{ROOT}/workflow/Snakefile"
    prefix: "checked"
    config: {{"frameworks": {{"onnxruntime": ["1.10"]}}, "models": {{"m": "m.onnx"}}, "probes": ["outputs"]}}

use rule * from gate as gate_*

rule ship:
    default_target: True
    input: "checked/reports/summary.md"
    output: "shipped.md"
    shell: "cp {{input}} {{output}}"
""")
    mark = work / ".snakemake/incomplete/dGhlaXJzLnR4dA=="  # theirs.txt
    mark.parent.mkdir(parents=True)
    mark.write_text("{}")
    work.call([BIN / "snakemake", "--cores", "2"], [0])
    assert "ONNX Runtime 1.10" in (work / "shipped.md").read_text()
    assert mark.exists()


def test_it_runs_twice_in_one_process_through_the_python_api(work):
    work.configure(frameworks={"onnxruntime": ["1.10"]}, models={"m": networks.tiny()}, probes=["outputs"])
    work.call([sys.executable, "-c", THROUGH_THE_API], [0])
    assert sorted(result["origin"]["settings"]["threads"] for result in work.results("outputs")) == [1, 2]


@pytest.mark.parametrize("function", ["is_module", "path_mapper", "is_dry_run"])
def test_a_snakemake_that_has_changed_inside_fails_loudly(function):
    with pytest.raises(UserError, match=r"Install Snakemake 9\.27"):
        getattr(snakemake_internals, function)(object())
