"""Test sets, their verification, and bundles for the ONNX Model Zoo."""
