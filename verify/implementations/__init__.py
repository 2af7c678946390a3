"""Adapters for kernels from elsewhere. Each is a `Subject`, for `op.kernel` or `check_kernel`."""
