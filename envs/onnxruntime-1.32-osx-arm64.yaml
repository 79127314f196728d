name: "onnxruntime-1.32"
channels:
  - conda-forge
dependencies:
  - python=3.11.15
  - pip
  - pip:
      - flatbuffers==26.12.11
      - numpy==1.26.4
      - onnxruntime==1.32.0
      - packaging==26.4
      - protobuf==7.37.1
