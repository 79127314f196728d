"""Holds known amounts of the GPU's memory, and runs a kernel of known length as its inference.

Its options are `weights_bytes`, held from load to release; `scratch_bytes`, held during an inference; `seconds`;
and `on_cpu`, with which it sleeps in place of the kernel and still claims the GPU, as a silent fallback does.
"""

from __future__ import annotations

import time
from typing import Any, Callable

from inferdiff.worker import driver, placement
from inferdiff.worker.adapter import Adapter, Tensors
from inferdiff.worker.kernel import Kernel


class Framework(Adapter):
    version = "1"

    def __init__(self, setup: dict[str, Any]) -> None:
        super().__init__(setup)
        self.gpu = driver.Driver()
        # What the driver sets up for a first kernel and a first allocation then counts as part of the bare context.
        self.kernel = Kernel(self.gpu)
        self._free(self._allocate(1 << 20))
        self.held: list[int] = []

    def _allocate(self, size: int) -> list[int]:
        addresses = [self.gpu.get("cuMemAlloc_v2", size)] if size else []
        for address in addresses:
            self.gpu.call("cuMemsetD8_v2", address, 1, size)
        return addresses

    def _free(self, addresses: list[int]) -> None:
        while addresses:
            self.gpu.call("cuMemFree_v2", addresses.pop())

    def load(self, inputs: Tensors, profile: bool = False) -> None:
        self.held = self._allocate(self.options.get("weights_bytes", 0))

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        seconds = float(self.options["seconds"])
        work = time.sleep if self.options.get("on_cpu") else self.kernel.run

        def infer() -> None:
            scratch = self._allocate(self.options.get("scratch_bytes", 0))
            work(seconds)
            self._free(scratch)

        return infer

    def name_outputs(self, result: Any) -> Tensors:
        return {}

    def device(self) -> dict[str, Any]:
        return {"device": "CUDA"}

    def profile(self, inputs: Tensors, more: Callable[[], bool]) -> list[list[tuple[str, str, float]]]:
        """The kernel's length by the GPU's own events, which do not depend on the host's clock."""
        start, end = (self.gpu.get("cuEventCreate", 0) for _ in range(2))
        runs = []
        while more():
            self.gpu.call("cuEventRecord", start, self.kernel.stream)
            self.kernel.start(float(self.options["seconds"]))
            self.gpu.call("cuEventRecord", end, self.kernel.stream)
            self.kernel.wait()
            runs.append([("kernel", "Wait", self.gpu.get("cuEventElapsedTime", start, end) / 1000)])
        return runs

    def cpu_layers(self, inputs: Tensors) -> list[str]:
        self.load(inputs)
        placement.require_gpu(self.bind(inputs))
        return []

    def release(self) -> None:
        self._free(self.held)
