"""The reference of the operators that onnxruntime adds to ONNX, and of `ai.onnx.ml`."""
