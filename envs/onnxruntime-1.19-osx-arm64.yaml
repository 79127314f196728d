name: "onnxruntime-1.19"
channels:
  - conda-forge
dependencies:
  - python=3.9.23
  - pip
  - pip:
      - coloredlogs==15.0.2
      - flatbuffers==26.12.11
      - humanfriendly==10.1
      - mpmath==1.3.0
      - numpy==1.26.4
      - onnxruntime==1.19.2
      - packaging==26.3
      - protobuf==6.33.6
      - sympy==1.14.0
