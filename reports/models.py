"""The inferred shapes of a whole model, as plain data."""

from dataclasses import dataclass, field
from typing import Literal, get_args

Role = Literal["input", "output", "inner", "weight"]
FORMAT = 1
"""The version of `model.json`."""


@dataclass(frozen=True)
class ModelTensor:
    name: str
    dtype: str
    shape: list[str] | None
    """A formula for each size, or None if the rank is not known."""
    node: str = ""
    """The name of the node that makes it; empty for an input or a weight."""
    op_type: str = ""
    role: Role = "inner"


@dataclass(frozen=True)
class Constraint:
    """A condition on the model's input sizes, and the node that needs it."""

    condition: str
    node: str


@dataclass(frozen=True)
class ModelUnknown:
    """A symbol or a tensor that the input sizes do not settle."""

    name: str
    cause: str
    """Why not, in a word, such as "values" or "unsupported"."""
    node: str
    bounds: str = ""
    """What is known of it, such as `0 <= u0 <= N`."""
    reason: str = ""
    """The cause, in a phrase."""


@dataclass(frozen=True)
class ModelReport:
    """The inferred shapes of a whole model."""

    name: str
    tensors: list[ModelTensor]
    constraints: list[Constraint] = field(default_factory=list)
    unknowns: list[ModelUnknown] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    """For each name used in formulas in place of one that is no identifier, the model's own."""
    bindings: dict[str, int] = field(default_factory=dict)
    """The sizes that were given for symbols."""
    versions: dict[str, str] = field(default_factory=dict)
    assumptions: list[Constraint] = field(default_factory=list)
    """What the formulas rely on, though the model does not need it."""
    incomplete: list[ModelUnknown] = field(default_factory=list)
    """Why the model may refuse sizes that meet all the constraints."""


def ends_first(tensors: list[ModelTensor]) -> list[ModelTensor]:
    return sorted(tensors, key=lambda tensor: get_args(Role).index(tensor.role))
