"""A probe is one folder, one line in a list and one rule."""

import ast
import csv
import shutil

from inferdiff import locations
from inferdiff.probes.registry import PROBES
from support import networks
from support.workdir import ROOT, planted

RULE = """
use rule outputs as toy with:
    wildcard_constraints:
        step="toy",
"""


def test_a_toy_probes_finding_reaches_the_gate_the_page_the_csv_and_junit(work, tmp_path_factory):
    copy = tmp_path_factory.mktemp("product")
    for folder in ("workflow", "config", "envs", "profiles"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copytree(ROOT / "tests/support/toy_probe", copy / "workflow/inferdiff/probes/toy")
    registry, rules = copy / "workflow/inferdiff/probes/registry.py", copy / "workflow/rules/measure.smk"
    registry.write_text(registry.read_text().replace("_NAMES = (\n", '_NAMES = (\n    "toy",\n'))
    rules.write_text(rules.read_text() + RULE)

    work.env["PYTHONPATH"] = str(copy / "workflow")
    frameworks = {"onnxruntime": ["1.19", planted("new", "load_descriptor")]}
    work.configure(frameworks=frameworks, models={"m": networks.tiny()}, probes=["toy"], explain=True)
    assert "regresses in open files (m)" in work.inferdiff("run", expect=[1]).stdout
    assert [check["answer"] for check in work.report["checks"] if check["aspect"] == "open_files"] == ["failed"]
    for name in ("report.html", "junit.xml"):
        assert "it holds 1 more open files" in (work / "reports" / name).read_text()
    rows = csv.DictReader((work / "reports/measurements.csv").read_text().splitlines())
    assert [row["regressed_in"] for row in rows] == ["", "open_files"]
    work.update(accept=[{"model": "m", "aspect": "open_files", "reason": "known"}]).inferdiff("check")


def test_nothing_that_plans_runs_stores_or_gates_has_a_probes_name_as_a_value():
    """`outputs`, `latency` and `leak` also name aspects, which findings are about."""
    names = PROBES.keys() - {aspect.name for probe in PROBES.values() for aspect in probe.aspects}
    found = [
        f"{path.relative_to(locations.PACKAGE)}: {node.value}"
        for folder in ("plan", "engine", "store", "gate")
        for path in (locations.PACKAGE / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert found == []
