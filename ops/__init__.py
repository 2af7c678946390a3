"""Operators: declaring one, inferring its shapes and running its kernel; and the catalogue."""

from .chain import Chain
from .declaration.kinds import Kind, Site
from .declaration.numeric import Integer, Integers, Real
from .declaration.operator import Operator, operator
from .declaration.structural import (
    Axes,
    AxesOf,
    Axis,
    AxisOf,
    DTypeOf,
    Enumerated,
    NewAxis,
)
from .declaration.tensor import Data, Indices, Input, Tensor
from .execution import run, scheduled
from .inference import Inference, infer
from .registry import get, names

__all__ = [
    "Axes",
    "AxesOf",
    "Axis",
    "AxisOf",
    "Chain",
    "DTypeOf",
    "Data",
    "Enumerated",
    "Indices",
    "Inference",
    "Input",
    "Integer",
    "Integers",
    "Kind",
    "NewAxis",
    "Operator",
    "Real",
    "Site",
    "Tensor",
    "get",
    "infer",
    "names",
    "operator",
    "run",
    "scheduled",
]
