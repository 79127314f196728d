"""OpenCV DNN."""
