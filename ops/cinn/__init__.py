"""CINN's auxiliary shape functions."""

from .factors import mul_factor, packing_factor, vector_lanes
from .layouts import LayoutSplit, layout_split_map
from .products import NewShapes, matmul_new_shapes, mul_new_shapes

__all__ = [
    "LayoutSplit",
    "NewShapes",
    "layout_split_map",
    "matmul_new_shapes",
    "mul_factor",
    "mul_new_shapes",
    "packing_factor",
    "vector_lanes",
]
