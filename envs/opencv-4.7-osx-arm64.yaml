name: "opencv-4.7"
channels:
  - conda-forge
dependencies:
  - python=3.9.23
  - pip
  - pip:
      - numpy==1.26.4
      - opencv-python-headless==4.7.0.72
