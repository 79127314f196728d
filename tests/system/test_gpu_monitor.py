"""The real pynvml, over a stand-in NVML."""

import json
import sys

import pytest

from support import stand_in_gpu
from support.workdir import MIB

SAMPLE = """
import json, os, sys, time
from pathlib import Path
from inferdiff.system import gpu_monitor, gpus

gpu = gpus.usable()[0]
others, sampler, seen = gpu_monitor.other_processes(gpu), gpu_monitor.Sampler(gpu), []
own = Path(sys.argv[1], f"process.{gpu.uuid[4]}.{os.getpid()}")
own.write_text("300")
sampler.mark_context(os.getpid())
for used in (400, 900, 350):
    own.write_text(str(used))
    sampler.sample(os.getpid())
taken, watch = sampler.take(os.getpid()), gpu_monitor.Watch(gpu)
with watch.during():
    time.sleep(0.3)
    own.unlink()  # so the GPU is idle once the work has ended
print(json.dumps([gpu.uuid[4], others, taken, watch.clocks_mhz, watch.warnings]))
"""


@pytest.fixture
def gpu_work(work, program):
    return stand_in_gpu.install(work, program("gcc"))


def sample(work, before=""):
    return json.loads(work.call([sys.executable, "-c", before + SAMPLE, work / "state"], [0]).stdout)


@pytest.mark.parametrize(("visible", "gpu"), [(None, "b"), ("1", "a"), ("GPU-aaaa", "a")])
def test_the_gpu_is_matched_by_uuid_and_read_while_it_works(gpu_work, visible, gpu):
    gpu_work.env |= {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    assert sample(gpu_work) == [gpu, [], [50, 600], [1500], ["The GPU was throttled by its power cap."]]


@pytest.mark.parametrize("hidden", [False, True])
def test_a_foreign_process_is_reported_and_never_counted(gpu_work, hidden):
    (gpu_work / "state/process.b.5000001").write_text(str(700 * MIB))
    if hidden:
        (gpu_work / "state/hidden").touch()
    _, others, taken, *_ = sample(gpu_work)
    assert "holding 700 MiB" in others[0]
    assert taken == [50, 600]


def test_throttling_is_read_under_either_name_of_its_call(gpu_work):
    without_old_name = "import pynvml; del pynvml.nvmlDeviceGetCurrentClocksThrottleReasons"
    assert sample(gpu_work, without_old_name)[-1] == ["The GPU was throttled by its power cap."]
    (gpu_work / "state/old_driver").touch()
    assert sample(gpu_work)[-1] == ["The GPU was throttled by its power cap."]
    assert sample(gpu_work, without_old_name)[-1] == []


def test_not_supported_gives_no_figure(gpu_work):
    (gpu_work / "state/unsupported").touch()
    assert sample(gpu_work) == ["b", [], [None, None], [], []]
