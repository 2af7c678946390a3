"""Auditing PyTorch's overloads by their schemas alone: meta and fake tensors against the CPU."""
