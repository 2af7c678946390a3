"""Operators: declaring one, inferring its shapes and running its kernel; and the catalogue."""

from .chain import Chain
from .declaration.kinds import Kind, Site
from .declaration.numeric import Integer, Integers, Real
from .declaration.operator import Operator, operator
from .declaration.sampled import ListOf, Text
from .declaration.structural import (
    Axes,
    AxesOf,
    Axis,
    AxisOf,
    DTypeOf,
    Enumerated,
    NewAxis,
)
from .declaration.tensor import Data, FromInput, Indices, Input, Tensor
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
    "FromInput",
    "Indices",
    "Inference",
    "Input",
    "Integer",
    "Integers",
    "Kind",
    "ListOf",
    "NewAxis",
    "Operator",
    "Real",
    "Site",
    "Tensor",
    "Text",
    "get",
    "infer",
    "names",
    "operator",
    "run",
    "scheduled",
]
