name: "onnxruntime-1.10"
channels:
  - conda-forge
dependencies:
  - python=3.9.23
  - pip
  - pip:
      - flatbuffers==26.12.11
      - numpy==1.26.4
      - onnxruntime==1.10.0
      - protobuf==6.33.6
