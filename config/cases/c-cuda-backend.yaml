# Case C: did OpenCV really run on the GPU? The wheel cannot; the build is checked layer by layer.
frameworks:
  opencv:
    - {name: wheel, version: 4.8}
    - {name: built, version: 4.8, cuda: true}
models:
  prelu: {builtin: prelu}
targets: [cpu, cuda, cuda_fp16]
probes: [outputs, latency]
