"""A CUDA kernel that does nothing for a given time. The driver compiles it, so no toolkit is needed."""

from __future__ import annotations

import ctypes

from inferdiff.worker.driver import Driver

# Each thread waits on the GPU's nanosecond timer. NVIDIA does not promise that timer on every GPU, so a thread
# also ends after four cycles for each nanosecond asked for: no GPU runs at 4 GHz, and the kernel cannot hang one.
PTX = b"""
.version 6.0
.target sm_30
.address_size 64

.visible .entry wait_ns(.param .u64 length)
{
    .reg .pred %waiting;
    .reg .b64 %length, %end_ns, %end_cycle, %now;

    ld.param.u64 %length, [length];
    mov.u64 %now, %globaltimer;
    add.s64 %end_ns, %now, %length;
    mov.u64 %now, %clock64;
    mad.lo.s64 %end_cycle, %length, 4, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.s64 %waiting, %now, %end_ns;
    mov.u64 %now, %clock64;
    setp.lt.and.s64 %waiting, %now, %end_cycle, %waiting;
    @%waiting bra again;
    ret;
}
"""
MULTIPROCESSOR_COUNT = 16
KERNEL_EXEC_TIMEOUT = 17
MAX_THREADS_PER_MULTIPROCESSOR = 39
STREAM_NON_BLOCKING = 1
_BLOCK_THREADS = 256  # divides the 1024, 1536 or 2048 threads that a multiprocessor holds


class Kernel:
    """Runs in a stream of its own, which no other stream waits for."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        driver.call("cuCtxSetCurrent", driver.context)
        self.function = driver.get("cuModuleGetFunction", driver.get("cuModuleLoadData", PTX), b"wait_ns")
        self.stream = driver.get("cuStreamCreate", STREAM_NON_BLOCKING)
        threads = self._attribute(MULTIPROCESSOR_COUNT) * self._attribute(MAX_THREADS_PER_MULTIPROCESSOR)
        self.blocks_to_fill = threads // _BLOCK_THREADS
        self.has_time_limit = bool(self._attribute(KERNEL_EXEC_TIMEOUT))  # as a GPU that drives a display has
        # The driver may load a kernel at its first launch, and waits for all other kernels to do so.
        self.run(0)

    def _attribute(self, number: int) -> int:
        return int(self.driver.get("cuDeviceGetAttribute", number, self.driver.device))

    def start(self, seconds: float, fill_gpu: bool = False) -> None:
        """With `fill_gpu`, it takes every thread of the GPU, so that no other kernel can start before it ends."""
        length = ctypes.c_uint64(round(seconds * 1e9))
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(length))
        blocks, threads = (self.blocks_to_fill, _BLOCK_THREADS) if fill_gpu else (1, 1)
        self.driver.call("cuLaunchKernel", self.function, blocks, 1, 1, threads, 1, 1, 0, self.stream, parameters, None)
        self.driver.status("cuStreamQuery", self.stream)  # under WSL2, launches are held back until such a call

    def wait(self) -> None:
        self.driver.call("cuStreamSynchronize", self.stream)

    def run(self, seconds: float) -> None:
        self.start(seconds)
        self.wait()
