frameworks:
  onnxruntime: [1.18, 1.19]
models:
  pool: {path: pool.onnx}
  rows: {path: rows.onnx, batches: [1, 2], probes: [memory]}
targets: [cpu]
timing: {budget_s: 1}
leak: {budget_s: 1}
