"""What the ONNX rules are fuzzed against: models of one node, run by onnxruntime."""
