"""Inference through a whole graph: the walk, control flow, and the values of small tensors."""
