"""A call at which the prover says that an obligation fails. It is run before it is shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class TensorArgument:
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    values: Mapping[int, int] = field(default_factory=dict)
    """The elements on which the fault depends, by their offsets in memory."""
    fill: int | None = None
    """A value for each other element that meets the stated facts. If None, any will do."""


@dataclass(frozen=True)
class Candidate:
    obligation: str
    problem: str
    """What the prover expects to go wrong, as a sentence without its place."""
    arguments: Mapping[str, Any]
    """Each positional argument by name, in order: a `TensorArgument`, or a plain value."""
    configs: tuple[int, ...] = ()
    """For each call of an `Autotuner` in order, the position of its config in `configs`."""
    device: Mapping[str, int] = field(default_factory=dict)
    """The properties that the launcher asked for, as `devices.pretending` takes them."""
    launch: int | None = None
    """The position among the call's launches, empty grids included. For `covered` it is None."""
    kernel: str = ""
    programs: tuple[tuple[int, int, int], ...] = ()
    """The ids of the program at fault, or of the two that collide."""
    filename: str = ""
    line: int = 0
    tensor: str = ""
    """The kernel's parameter from which the pointer came, or for `covered`, such as "output 0"."""
    element: tuple[int, ...] = ()
    offset: int | None = None
    """In elements, from the start of the memory that the tensor was allocated with."""
