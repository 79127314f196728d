name: "openvino-2024.0"
channels:
  - conda-forge
dependencies:
  - python=3.9.23
  - pip
  - pip:
      - numpy==1.26.4
      - openvino==2024.0.0
      - packaging==26.3
