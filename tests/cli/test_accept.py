import codecs
import json

import onnx
import pytest
import yaml

from inferdiff.config import editing
from inferdiff.config.schema import Acceptance, Config
from inferdiff.errors import UserError
from inferdiff.gate import accept
from support import networks
from support.reports import Report
from support.workdir import faulty

ENTRY = {"model": "m", "aspect": "outputs", "up_to": 0.012, "reason": "it's fine: #1"}
ADDED = """{model: m, aspect: outputs, up_to: 0.012, reason: "it's fine: #1"}"""
BEFORE = "# Our gate\nframeworks:\n    onnxruntime:   [1.10,  1.20]  # oldest first\n\n"
AFTER = "\n# Two is enough\nthreads:    2\n"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (BEFORE + "threads: 2", f"{BEFORE}threads: 2\naccept:\n  - {ADDED}\n"),
        (f"{BEFORE}accept:\n{AFTER}", f"{BEFORE}accept:\n  - {ADDED}\n{AFTER}"),
        (f"{BEFORE}Accept: []\n{AFTER}", f"{BEFORE}Accept:\n  - {ADDED}\n{AFTER}"),
        (
            f"{BEFORE}accept:\n- {{model: a, version: 1.10}}  # known\n{AFTER}",
            f"{BEFORE}accept:\n- {{model: a, version: 1.10}}  # known\n- {ADDED}\n{AFTER}",
        ),
        (
            f"accept:\n  - model: a\n{AFTER}",
            f"accept:\n  - model: a\n  - model: m\n    aspect: outputs\n    up_to: 0.012\n"
            f"""    reason: "it's fine: #1"\n{AFTER}""",
        ),
    ],
    ids=["no key", "an empty key", "an empty list", "one line each", "blocks"],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_rest_of_the_config_stays_as_it_was_typed(tmp_path, typed, expected, encoding, newline):
    path = tmp_path / "config.yaml"
    path.write_text(typed, encoding, newline=newline)
    editing.accept(path, ENTRY, None)
    assert path.read_bytes().decode(encoding) == expected.replace("\n", newline)
    assert path.read_bytes().startswith(codecs.BOM_UTF8) == (encoding == "utf-8-sig")


def test_json_stays_json_and_an_alias_keeps_its_meaning(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text('{"threads": 2}')
    editing.accept(path, ENTRY, None)
    assert json.loads(path.read_text()) == {"threads": 2, "accept": [ENTRY]}
    path.write_text("models: {&name m: m.onnx}  # ours\naccept:\n  - {model: *name}\n")
    editing.accept(path, ENTRY, None)
    assert yaml.safe_load(path.read_text())["accept"] == [{"model": "m"}, ENTRY] and "# ours" in path.read_text()


@pytest.mark.parametrize(
    "typed",
    ['{\n  "threads": 2\n}\n', "accept: [\n  {model: a},  # one\n  # two\n]\n", "accept: [{reason: 2025-02-30}]\n"],
)
def test_a_layout_that_would_be_lost_is_left_alone(tmp_path, typed):
    (tmp_path / "config.yaml").write_text(typed)
    with pytest.raises(UserError, match=r"Add this under `accept`: \{model: m"):
        editing.accept(tmp_path / "config.yaml", ENTRY, None)
    assert (tmp_path / "config.yaml").read_text() == typed


def test_an_accepted_change_of_outputs_has_a_limit(work):
    def upgrade(name, factor):
        versions = ["1.19", faulty(name, f"outputs[0] *= {factor}")]
        (work / "versions.yaml").write_text(json.dumps({"frameworks": {"onnxruntime": versions}}))
        return ("run", "--configfile", "versions.yaml", "config.yaml")

    onnx.save(networks.tiny(), work / "m.onnx")
    config = "models: {m: m.onnx}  # ours\nprobes: [outputs]\ntargets: [cpu]\nexplain: false\n"
    (work / "config.yaml").write_text(config + "accept:\n  - {model: m, aspect: outputs, reason: old}\n")
    assert "Add `up_to: 0.012`" in work.inferdiff(*upgrade("close", 1.01)).stdout.replace("\\", "")
    identity = work.finding("outputs")["id"]
    work.inferdiff("accept", identity, "--reason", "checked")
    assert (work / "config.yaml").read_text().endswith('reason: "old; checked", up_to: 0.012}\n')

    (work / "config.yaml").write_text(config)
    work.inferdiff("check", expect=[1])
    assert "up_to: 0.012" in work.inferdiff("accept", identity, "--reason", "checked").stdout
    assert (work / "config.yaml").read_text().startswith(config)
    assert "warning" not in work.inferdiff("check").stderr
    work.inferdiff(*upgrade("zeros", 0), expect=[1])
    assert "version: zeros" in work.inferdiff("accept", work.finding("outputs")["id"], "--reason", "off").stdout
    work.inferdiff("check")
    assert "no regression has the id" in work.inferdiff("accept", "nothing", "--reason", "x", expect=[2]).stderr


def test_after_compare_there_is_no_config_to_add_to(work):
    work.configure(frameworks={"onnxruntime": ["1.19", faulty("new", "negate")]}, models={"m": networks.tiny()})
    (work / "config.yaml").unlink()
    versions = json.dumps(work.config["frameworks"])
    flags = ("--probes", "outputs", "--config", f"frameworks={versions}", "explain=false")
    work.inferdiff("compare", "m.onnx", "onnxruntime==1.19", *flags, expect=[1])
    said = work.inferdiff("accept", work.finding("outputs")["id"], "--reason", "x", expect=[2]).stderr
    assert "no config file of yours" in said and "{model: m, aspect: outputs" in said


@pytest.mark.parametrize(("version", "accepted"), [("next", True), ("1.32", True), ("1.32.0", True), ("1.3", False)])
def test_a_version_is_matched_by_its_name_or_its_release(version, accepted):
    report = Report("now", "next").add(imported_version=["1.19.2", "1.32.0"], latency_s=[0.01, 0.02])
    accept.mark(report.findings, Config(accept=[Acceptance("m", "latency", "known", version=version)]))
    assert bool(report.finding("latency").accepted) == accepted
    assert accept.limit([report.finding("latency")]) == 2.2
