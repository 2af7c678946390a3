"""Finding an operator by name."""

import importlib
import pkgutil
from functools import cache

from ..shapes import ShapeError
from . import catalogue
from .declaration.operator import Operator, declared
from .declaration.signature import suggestion

ONNX_PREFIXES = ("onnx.", "ai.onnx.ml.", "com.microsoft.")
"""The rules whose names start so need the onnx package, and are loaded when one is asked for."""


def names() -> list[str]:
    """Returns the names of the built-in operators."""
    return sorted(_built_in())


def get(operator: str | Operator, /) -> Operator:
    """Returns the built-in operator of that name, or else the latest that was declared under it."""
    if isinstance(operator, Operator):
        return operator
    if found := _built_in().get(operator):
        return found
    if str(operator).startswith(ONNX_PREFIXES) and operator not in declared:
        importlib.import_module(".onnx", __package__)
    if operator in declared:
        return declared[operator][-1]
    raise ShapeError(f"unknown operator {operator!r}{suggestion(str(operator), declared)}")


@cache
def _built_in() -> dict[str, Operator]:
    prefix = f"{catalogue.__name__}."
    for module in pkgutil.walk_packages(catalogue.__path__, prefix):
        importlib.import_module(module.name)
    every = (operator for namesakes in declared.values() for operator in namesakes)
    return {operator.name: operator for operator in every if operator.module.startswith(prefix)}
