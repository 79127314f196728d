"""Inferences with `enable_cuda_graph`. A replay ignores what it is passed, and uses the addresses of its capture."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import onnxruntime

from inferdiff.worker.adapter import Tensors

_FIRST_WITH_SEVERAL = (1, 18)


class Graphs:
    """One graph for each set of input shapes, with buffers of its own on the GPU."""

    def __init__(self, session: Any) -> None:
        self.session = session
        self.bound: dict[tuple[Any, ...], tuple[dict[str, Any], Any, Any]] = {}

    def _new_graph(self, feed: Tensors) -> tuple[dict[str, Any], Any, Any]:
        options = onnxruntime.RunOptions()
        if self.bound:
            if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < _FIRST_WITH_SEVERAL:
                raise ValueError("with enable_cuda_graph, this release runs only the input shapes of its first run.")
            options.add_run_config_entry("gpu_graph_id", str(len(self.bound)))
        binding = self.session.io_binding()
        buffers = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda", 0) for name, array in feed.items()}
        for name, buffer in buffers.items():
            binding.bind_ortvalue_input(name, buffer)
        for output in self.session.get_outputs():
            binding.bind_output(output.name, "cuda", 0)  # The first run allocates it, and the binding keeps it.
        return buffers, binding, options

    def bind(self, inputs: Tensors) -> Callable[[], Any]:
        feed = {name: np.asarray(array, order="C") for name, array in inputs.items()}
        shapes = tuple(sorted((name, array.shape) for name, array in feed.items()))

        def infer() -> Any:
            if shapes not in self.bound:
                self.bound[shapes] = self._new_graph(feed)
            buffers, binding, options = self.bound[shapes]
            for name, buffer in buffers.items():
                buffer.update_inplace(feed[name])
            binding.synchronize_inputs()  # A copy to the GPU can return before it has arrived.
            self.session.run_with_iobinding(binding, options)
            return binding.copy_outputs_to_cpu()

        return infer
