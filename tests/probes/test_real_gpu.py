"""`pytest -m gpu`."""

import pytest

from inferdiff.system import gpus
from support.workdir import MIB

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.alone,
    pytest.mark.skipif(not gpus.visible(), reason="there is no CUDA GPU"),
]


def test_the_probes_agree_with_a_load_of_known_size_and_length(work):
    assert "11 ok" in work.inferdiff("doctor", "--card").stdout


@pytest.mark.slow
def test_onnxruntime_runs_on_the_gpu_and_holds_its_input_there(work):
    work.configure(
        frameworks={"onnxruntime": ["1.19"]}, models={"m": {"builtin": "reducemean"}}, targets=["cuda"]
    ).snakemake()
    case = work.case("1.19")
    assert (case["status"], case["device"], case["cpu_layers"]) == ("ok", "CUDA", [])
    assert case["gpu_memory_bytes"] >= 32 * MIB
