# The default run: five real reports of regressions and leaks, on models that inferdiff generates.
# README.md in this folder describes every key. Your `frameworks` and `models` replace these.

frameworks: # oldest first; the first is the baseline
  opencv: [4.5.2, 4.5.5, 4.7, 4.8]
  onnxruntime: [1.10, 1.19, 1.32]
  openvino: [2024.0, 2024.4, 2024.6]

models: # the short lists of probes keep the run to a few minutes on two cores
  yolov3:
    builtin: yolov3
    probes: [outputs, memory, latency, layers]
    timing: {budget_s: 180}
  prelu:
    builtin: prelu
    timing: {budget_s: 100}
  prelu_flat:
    builtin: prelu_flat
    probes: [outputs]
  reducemean:
    builtin: reducemean
    frameworks: [onnxruntime]
    probes: [outputs, memory, latency]
    timing: {budget_s: 30}
  classifier:
    builtin: classifier
    targets: [cpu, auto]
    probes: [outputs, memory, leak, latency]
    timing: {budget_s: 40}
