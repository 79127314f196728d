import json

from support import networks
from support.workdir import planted


def test_versions_measured_on_different_cpus_are_never_compared_silently(work):
    versions = ["1.19", planted("hungry", "hold=100")]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["memory"]).snakemake()
    assert work.finding("peak_memory")["verdict"] == "regressed"
    path = work / work.case("hungry")["results"]["memory"]
    result = json.loads(path.read_text())
    result["origin"]["host"]["cpu"] = "Another CPU"
    path.write_text(json.dumps(result))
    finding = work.snakemake().finding("peak_memory")
    assert (finding["verdict"], finding["ratio"]) == ("inconclusive", None)
    assert "Another CPU" in finding["summary"]
