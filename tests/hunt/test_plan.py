import pytest

from inferdiff.plan import hunt
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import Sources


@pytest.mark.parametrize(
    ("given", "memory_mb"),
    [
        ({}, 4000),
        ({"limits": {"memory_mb": "9000"}}, 9000),
        ({"models": {"mine": {"builtin": "yolov3"}}}, None),
        ({"targets": ["cuda"]}, None),
    ],
)
def test_a_runaway_generated_model_is_stopped_early_but_nothing_of_the_users_is(given, memory_mb):
    loaded = load_config(Sources([], {"frameworks": {"opencv": ["4.7", "4.8"]}, "hunt": {"seed": "1"}} | given))
    assert hunt.with_models(loaded, None).config.limits.memory_mb == memory_mb
