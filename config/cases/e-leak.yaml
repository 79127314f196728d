# Case E: memory stays after OpenVINO has released everything. Is that a leak?
frameworks:
  openvino: [2024.4]
models:
  classifier: {builtin: classifier}
targets: [cpu, auto]
probes: [memory, leak]
