# Case D: ReduceMean asks for four times its input on the GPU. Each item of a batch is 512 MiB.
frameworks:
  onnxruntime: [1.11, 1.19]
models:
  reducemean:
    builtin: reducemean
    inputs:
      data: {shape: [1, 128, 1024, 1024]}
    batches: [1, 2, 3, 4, 8, 16]
targets: [cuda]
probes: [outputs, memory]
