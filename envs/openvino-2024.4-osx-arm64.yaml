name: "openvino-2024.4"
channels:
  - conda-forge
dependencies:
  - python=3.9.23
  - pip
  - pip:
      - numpy==1.26.4
      - openvino==2024.4.0
      - packaging==26.3
