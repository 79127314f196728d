"""A GPU, of compute capability 8.6, that a build has no machine code for."""

import shutil
import struct
import subprocess

from support import stand_in_gpu
from support.stand_in_gpu import CASE_D, STAND_IN, stand_in

PTX, MACHINE_CODE = 1, 2


def build_with(work, name, code, **variables):
    """The stand-in for onnxruntime-gpu, with a real library whose fat binaries list this code."""
    folder = shutil.copytree(STAND_IN / "onnxruntime", work / name / "onnxruntime")
    entries = b"".join(struct.pack("<H2xIQ12xI32x8x", kind, 64, 8, number) for kind, number in code)
    data = ", ".join(map(str, 2 * (struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries)))
    (folder / "capi").mkdir()
    subprocess.run(
        ["gcc", "-shared", "-xc", "-", "-o", folder / "capi/libonnxruntime_providers_cuda.so"],
        input=f'__attribute__((section(".nv_fatbin"))) const unsigned char code[] = {{{data}}};'.encode(),
        check=True,
    )
    return stand_in(work, name, PYTHONPATH=str(work / name), PAUSE_S="0", **variables)


def test_ptx_is_compiled_once_before_any_figure_and_a_build_with_no_code_is_unavailable(work, program):
    stand_in_gpu.install(work, program("gcc"))
    older = [(MACHINE_CODE, 75), (PTX, 75)]
    versions = [
        build_with(work, "native", [(MACHINE_CODE, 80), *older]),
        build_with(work, "ptx", older, COMPILE_S="0.5"),  # so all 8 kernels take longer than the limit
        build_with(work, "stalls", older, COMPILE_S="600", NVML_STATE=str(work.path)),
        build_with(work, "full", older, NO_ROOM_FOR_KERNELS="1"),
        build_with(work, "newer", [(MACHINE_CODE, 75), (MACHINE_CODE, 90), (PTX, 90)]),
    ]
    versions[2]["python"] = stand_in_gpu.python_of("onnxruntime-1.32")  # which has a cache of its own
    work.env["CUDA_CACHE_PATH"] = str(work / "kernels")
    work.configure(
        frameworks={"onnxruntime": versions},
        models={"d": CASE_D | {"batches": [2, 4]}},
        targets=["cuda"],
        probes=["outputs"],
        limits={"timeout_s": 3},
    )
    said = work.inferdiff("run", expect=[3]).stderr
    assert "has no machine code for Stand-in, so the driver has to compile its kernels. That can take" in said
    assert (work / "state/compiled").read_text().split() == ["EAGER"] * 8
    assert [case["status"] for case in work.report["cases"]] == ["ok", "ok", *["unavailable"] * 3]
    assert "compile its kernels, and it made no progress for 3 s. Either" in work.case("stalls")["message"]
    assert work.case("newer")["message"] == (
        "this build has no code for Stand-in (compute capability 8.6), only for sm_75, sm_90, compute_90."
    )
    assert {one["retry"] for one in work.results("outputs") if "progress" in (one["message"] or "")} == {True}
