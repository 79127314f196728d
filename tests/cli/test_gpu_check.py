"""`doctor --gpu` from a bare copy of the source, over stand-ins for the driver and NVML."""

import importlib.util
import shutil
import sys
from pathlib import Path

import pytest

from inferdiff import locations
from inferdiff.system import gpus
from support import stand_in_gpu

pytestmark = pytest.mark.alone
NEEDED = ("numpy", "psutil", "pynvml", "msgspec", "yaml", "packaging")  # as docs/cuda.md lists them


@pytest.fixture
def bare(work):
    """Python starts without site-packages, and finds only the packages that the manual names."""
    shutil.copytree(locations.PACKAGE, work / "workflow/inferdiff")
    (work / "wheels").mkdir()
    for name in NEEDED:
        origin = Path(importlib.util.find_spec(name).origin)
        package = origin.parent if origin.name == "__init__.py" else origin
        (work / "wheels" / package.name).symlink_to(package)
    work.env["PYTHONPATH"] = "workflow:wheels"
    return work


def check(work, exit_code):
    """The output, and what was found and the result for each check."""
    output = work.call([sys.executable, "-S", "-m", "inferdiff", "doctor", "--card"], [exit_code]).stdout
    rows = [[cell.strip() for cell in line.split("|")] for line in output.splitlines() if line.startswith("|")]
    return output, {row[1]: (row[3], row[4]) for row in rows[2:]}


def with_gpu(work, program, *traps):
    stand_in_gpu.install(work, program("gcc"))
    for trap in traps:
        (work / "state" / trap).touch()
    return work


def test_a_sound_gpu_passes_every_check_also_in_a_container_beside_another_process(bare, program):
    with_gpu(bare, program, "hidden")
    (bare / "state/process.b.5000001").write_text(str(700 << 20))
    output, rows = check(bare, 0)
    assert [result for _, result in rows.values()] == ["ok"] * 11
    assert rows["Memory at a peak of 0.1 s"][0] == "384 MiB"
    assert rows["Placement of a silent fallback"][0] == "on the CPU"
    assert rows["Clock while timing"][0] == "1500 to 1500 MHz"
    assert "The GPU was throttled by its power cap." in output
    assert "holding 700 MiB" in output
    assert "GPU-" not in output


def test_a_wrong_sampler_a_wrong_timer_and_a_proof_that_does_not_work_each_fail(bare, program):
    _, rows = check(with_gpu(bare, program, "halved", "roomy", "late"), 1)
    assert rows["Memory after loading"] == ("64 MiB", "FAILED")
    assert "does not keep other kernels off" in rows["Placement of a kernel"][0]
    assert [check for check, (_, result) in rows.items() if result == "ok"] == [
        "Memory after unloading",
        "Stopped processes share the GPU",
        "Ratio of equal kernels",
        "Clock while timing",
    ]


@pytest.mark.slow
def test_what_the_gpu_cannot_show_is_not_measured(bare, program):
    _, rows = check(with_gpu(bare, program, "unsupported", "exclusive"), 3)
    assert [check.split()[0] for check, (_, result) in rows.items() if result != "ok"] == [
        *["Memory"] * 3,
        "Stopped",
        "Clock",
    ]


def test_a_failing_call_of_the_driver_is_named(bare, program):
    _, rows = check(with_gpu(bare, program, "no_compiler"), 1)
    assert list(rows) == ["Kernel"]
    assert "cuModuleLoadData failed with CUDA_ERROR_JIT_COMPILER_NOT_FOUND" in rows["Kernel"][0]


def test_a_hidden_gpu_is_no_gpu(bare, program):
    with_gpu(bare, program).env["CUDA_VISIBLE_DEVICES"] = ""
    assert check(bare, 3)[0] == "There is no GPU to test: no CUDA device is visible.\n"


@pytest.mark.skipif(bool(gpus.visible()), reason="this machine has a GPU")
def test_a_machine_without_a_driver_is_told_so(bare):
    assert check(bare, 3)[0].startswith("There is no GPU to test: there is no NVIDIA driver")
