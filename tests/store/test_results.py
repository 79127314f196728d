import pytest

from inferdiff.records.hardware import Host
from inferdiff.records.measurement import InEffect, Measurement, Origin, Usage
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
        ("timeout", Limits(10, 2000), True),
        ("timeout", Limits(11, 1000), False),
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
