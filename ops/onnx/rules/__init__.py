"""The shape rules of ONNX's default domain, one module a family. They have no kernel of ours."""

from . import (
    attention,
    creating,
    detection,
    indexing,
    linear,
    movement,
    normalising,
    pointwise,
    quantising,
    recurrent,
    reductions,
    resizing,
    signals,
    text,
    windows,
)

__all__ = [
    "attention",
    "creating",
    "detection",
    "indexing",
    "linear",
    "movement",
    "normalising",
    "pointwise",
    "quantising",
    "recurrent",
    "reductions",
    "resizing",
    "signals",
    "text",
    "windows",
]
