# Case A: YOLOv3 needs over three times the memory from OpenCV 4.7 on.
frameworks:
  opencv: [4.5.2, 4.8]
models:
  yolov3: {builtin: yolov3}
targets: [cpu]
probes: [outputs, memory, latency, layers]
