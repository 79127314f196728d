# Run this with `inferdiff run`. Relative paths start at this folder.
# Commit the locks that appear in envs/: they keep each version the same for everyone.

frameworks: # oldest first; the first is the baseline
  onnxruntime: [1.10, 1.19]
  # opencv: [4.5.5, 4.8]
  # openvino:
  #   - 2024.4
  #   - {name: ours, python: .venv/bin/python}

models:
  example: {builtin: prelu} # replace it with yours:
  # detector:
  #   path: models/detector.onnx # or hf://owner/repo/path
  #   inputs: # only what the model leaves open
  #     images: {shape: [1, 3, 640, 640]} # or {file: sample.npy}, or an image
  #   batches: [1, 2, 4, 8]

targets: [cpu] # also cuda, cuda_fp16 (OpenCV) and auto (OpenVINO)
threads: 1

# tolerance: {latency: 0.05, memory: 0.05, outputs: {rtol: 1e-3, atol: 1e-5}}
# timing: {budget_s: 60}
# limits: {timeout_s: 600, memory_mb: 16000}

# What fails `inferdiff run` and `inferdiff check`, and what you have decided to live with:
# gate: [status, outputs, latency, peak_memory, gpu_memory, leak]
# accept:   # `inferdiff accept FINDING_ID --reason TEXT` adds an entry
#   - {model: detector, aspect: peak_memory, up_to: 1.5, reason: the servers have room}
