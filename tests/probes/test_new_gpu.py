import sys

from support import stand_in_gpu

SLOW_START = """
from inferdiff.cli.gpu_check import launch_of
from inferdiff.system import gpus
from inferdiff.probes.process import ProbeError, verify_placement

gpu = gpus.usable()[0]
launch = launch_of(gpu, seconds=60)
launch.limits.timeout_s, launch.too_new = 0.05, gpus.too_new(gpu, "10.2")
try:
    verify_placement(launch)
except ProbeError as error:
    print(error.status, error.message)
"""


def test_a_timeout_on_a_gpu_that_is_newer_than_the_build_says_so(work, program):
    printed = stand_in_gpu.install(work, program("gcc")).call([sys.executable, "-c", SLOW_START], [0]).stdout
    assert printed.startswith("timeout")
    assert "is newer than this build's CUDA 10.2" in printed
