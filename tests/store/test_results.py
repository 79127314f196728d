import json
from types import SimpleNamespace

import pytest

from inferdiff import checksums
from inferdiff.records.hardware import Host
from inferdiff.records.measurement import InEffect, Measurement, Origin, Usage
from inferdiff.records.outputs import CrossCheck
from inferdiff.records.settings import Limits
from inferdiff.records.task import Subject
from inferdiff.store import results
from support.workdir import MIB


@pytest.mark.parametrize(
    ("status", "limits", "holds"),
    [
        ("ok", Limits(600, 2000), True),
        ("ok", Limits(5, 400), True),
        ("ok", Limits(1, 1000), False),
        ("ok", Limits(10, 200), False),
        ("out_of_memory", Limits(600, 1000), True),
        ("out_of_memory", Limits(10, 1001), False),
        ("out_of_memory", Limits(10, None), False),
    ],
)
def test_a_result_is_measured_again_only_where_a_changed_limit_matters(here, status, limits, holds):
    subject = Subject("a", "cpu", "model.json", "", 1, {}, {})
    origin = Origin("", "", Host("", "", 1, 1, ""), None, "", subject, Limits(10, 1000))
    measurement = Measurement(status=status, origin=origin, in_effect=InEffect(), usage=Usage(300 * MIB, 2))
    assert results.holds(measurement, limits) == holds


def test_a_record_may_name_a_sample_of_a_hunt_for_as_long_as_that_is_whole(here, tmp_path):
    name = "results/search/shard1/lead/samples/1.npz"
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_bytes(b"inputs")
    checksums.seal(tmp_path / "results/search/shard1/lead")
    rounding = {"sample": name, "step": None, "threads": 1, "output": "y", "movement": 1}
    (tmp_path / "checked.json").write_text(json.dumps({"format": 1, "rounding": [rounding]}))
    planned = SimpleNamespace(result="checked.json")
    assert results.read(planned, CrossCheck).rounding[0].sample == name
    (tmp_path / name).write_bytes(b"cut")
    assert results.read(planned, CrossCheck) is None
