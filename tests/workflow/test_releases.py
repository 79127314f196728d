"""A working directory of each release. Every later release must open them, so they are never regenerated."""

import json
import shutil

import msgspec
import pytest

from inferdiff.engine.kinds import RECORDS
from inferdiff.envs.installed import InstallRecord
from inferdiff.envs.lock import Lock
from inferdiff.errors import UserError
from inferdiff.files import read_record
from inferdiff.records.finding import Findings
from inferdiff.records.model import Prepared
from support.workdir import ROOT

KINDS = {f"results/{kind}/*.json": record for kind, record in RECORDS.items() if kind != "search"} | {
    "envs/*.lock.json": Lock,
    "results/envs/*.json": InstallRecord,
    "results/models/*/model.json": Prepared,
    "reports/findings.json": Findings,
}


@pytest.fixture(params=["65cae13", "aa24292"])
def stored(request):
    return ROOT / "tests/workflow/releases" / request.param


def holds(read, stored):
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


NOT_YET = {"65cae13": ("referees", "concurrency", "loaded"), "aa24292": ("concurrency", "loaded")}


@pytest.mark.parametrize("pattern", KINDS)
def test_each_kind_of_file_opens_whole(stored, pattern):
    paths = list(stored.glob(pattern))
    assert paths or pattern.split("/")[1] in NOT_YET[stored.name]
    for path in paths:
        assert holds(msgspec.to_builtins(read_record(path, KINDS[pattern])), json.loads(path.read_text()))


def test_its_findings_still_gate_its_locks_serve_and_a_new_run_loses_none_of_its_files(stored, work):
    shutil.copytree(stored, work.path, dirs_exist_ok=True)
    assert "output y differs" in work.inferdiff("check", expect=[1]).stdout
    earlier = work.report
    work.inferdiff("run", "--config", "probes=[outputs]", "explain=false", expect=[1])
    assert work.finding("outputs", model="pool")["id"] in {one["id"] for one in earlier["findings"]}
    assert {path.name for path in (work / "envs").iterdir()} == {path.name for path in (stored / "envs").iterdir()}
    for path in (*stored.glob("envs/*"), *stored.glob("results/**/*.*")):
        if path.is_file():
            now = (work / path.relative_to(stored)).read_bytes()
            assert now == path.read_bytes() or holds(json.loads(now), json.loads(path.read_text())), path
    columns = [(folder / "reports/measurements.csv").read_text().splitlines()[0] for folder in (stored, work)]
    assert columns[1].startswith(columns[0])


def test_its_finding_still_gives_a_reproducer(stored, work):
    shutil.copytree(stored, work.path, dirs_exist_ok=True)
    assert "it reproduces" in work.inferdiff("reproduce", work.finding("outputs", model="pool")["id"]).stdout


def test_a_file_of_a_later_format_is_refused_with_the_fix(tmp_path):
    (tmp_path / "later.json").write_text('{"format": 2}')
    with pytest.raises(UserError, match="Upgrade"):
        read_record(tmp_path / "later.json", Findings)
