"""CINN's auxiliary shape functions."""

from .factors import mul_factor, packing_factor, vector_lanes
from .products import NewShapes, matmul_new_shapes, mul_new_shapes

__all__ = [
    "NewShapes",
    "matmul_new_shapes",
    "mul_factor",
    "mul_new_shapes",
    "packing_factor",
    "vector_lanes",
]
