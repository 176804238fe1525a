"""ONNX in, ONNX out, one rewrite a file. Knows nothing of images."""
