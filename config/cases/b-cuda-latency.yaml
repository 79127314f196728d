# Case B, a template: CUDA latency across OpenCV builds, on a Jetson or another machine with its own toolkit.
# Fill in your models, your toolkit, and your clone of OpenCV, with opencv_contrib beside it.
frameworks:
  opencv:
    - {version: 4.5.5, cuda: true}
    - {version: 4.7, cuda: true}
    - {name: dev, source: ../opencv, ref: 4.x, cuda: true}
cuda:
  toolkit: /usr/local/cuda # with cuDNN. These releases need CUDA 11 or earlier, and cuDNN 8 or earlier
models:
  faces: {path: models/faces.onnx}
  prelu: {builtin: prelu}
targets: [cuda, cuda_fp16]
