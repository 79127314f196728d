"""One small model, with every probe, on the newest patch of every minor release that the index serves."""

import pytest
from packaging.version import Version

from inferdiff.envs import releases
from inferdiff.frameworks.registry import FRAMEWORKS
from support import networks

FIRST = {"opencv": "4.5", "onnxruntime": "1.7", "openvino": "2022.1"}


@pytest.mark.slow
@pytest.mark.parametrize("framework", FIRST)
def test_every_minor_release_runs_every_probe(framework, work):
    published = releases.published(FRAMEWORKS[framework].package)
    minors = list(dict.fromkeys(f"{v.major}.{v.minor}" for v in published if v >= Version(FIRST[framework])))
    work.configure(
        frameworks={framework: minors},
        models={"m": networks.convolutions()},
        timing={"budget_s": 2},
        leak={"budget_s": 1},
    )
    assert work.start().wait() == 0, (work / "started.log").read_text()[-3000:]
    for minor in minors:
        case = work.case(minor)
        print(framework, case["imported_version"], case["status"], case["message"], case["not_measured"])
        assert (case["status"], case["not_measured"]) == ("ok", {}), case
        assert case["imported_version"].startswith(f"{minor}.")
        assert min(case["latency_s"], case["peak_memory_bytes"]) > 0
        assert case["leak"]
    assert {finding["verdict"] for finding in work.report["findings"] if finding["aspect"] == "outputs"} == {"same"}
