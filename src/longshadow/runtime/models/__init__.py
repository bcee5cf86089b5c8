"""Local models. All of them run on ONNX Runtime."""
