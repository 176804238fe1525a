"""Images in, detections out: preprocessing, one decoder a family, and NMS. Knows nothing of ONNX."""
