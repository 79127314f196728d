"""Runs the faults of `output_faults` and real releases through the gate, on the models of `shipped_models`."""

from support.workdir import ROOT

RELEASE = "1.19"
TOLERANCES = {"float16": 1e-2}  # the others have 1e-3


def outputs_checks(work):
    """By model and framework, the gate's answer on outputs, with its reason."""
    work.inferdiff("run", expect=(0, 1, 3))
    checks = (check for check in work.report["checks"] if check["aspect"] == "outputs")
    return {(check["model"], check["framework"]): (check["answer"], check["reason"]) for check in checks}


def plant(work, fault):
    """By model: the gate's answer, its reason, and the size that the fault had by its own account."""
    variables = {"PYTHONPATH": str(ROOT / "tests/support/planted_in_outputs"), "FAULT_MODE": fault}
    work.update(frameworks={"onnxruntime": [RELEASE, {"name": fault, "version": RELEASE, "env": variables}]})
    found = {}
    for (model, _), answer in outputs_checks(work).items():
        log = work / f"{model}.onnx.{fault}.sizes"
        found[model] = (*answer, max(map(float, log.read_text().split())) if log.exists() else 0)
    return found
