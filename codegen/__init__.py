"""Tensor expressions, the loop IR that they become, and its lowering to native code.

llvmlite is imported only when a kernel is compiled.
"""

from .expressions import arithmetic
from .expressions.arrays import Array, Computed, compute, elementwise, scratch
from .expressions.control import (
    Local,
    as_index,
    checked_index,
    confined,
    guard,
    hold,
    limit,
    loop,
    loops,
    otherwise,
    reduce,
    reduce_sum,
    when,
    wrapped_index,
)
from .expressions.shorthand import (
    TrailingAxes,
    constants,
    element,
    placeholder,
    variable,
    variables,
)
from .expressions.values import Value, as_value, constant, where
from .kernel import KernelFault
from .schedules import recipes
from .schedules.schedule import Schedule
from .schedules.trees import ScheduleError
from .standalone import Function

__all__ = [
    "Array",
    "Computed",
    "Function",
    "KernelFault",
    "Local",
    "Schedule",
    "ScheduleError",
    "TrailingAxes",
    "Value",
    "arithmetic",
    "as_index",
    "as_value",
    "checked_index",
    "compute",
    "confined",
    "constant",
    "constants",
    "element",
    "elementwise",
    "guard",
    "hold",
    "limit",
    "loop",
    "loops",
    "otherwise",
    "placeholder",
    "recipes",
    "reduce",
    "reduce_sum",
    "scratch",
    "variable",
    "variables",
    "when",
    "where",
    "wrapped_index",
]
