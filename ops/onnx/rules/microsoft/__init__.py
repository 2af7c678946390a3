"""The operators of `com.microsoft` that onnxruntime runs on the CPU."""
