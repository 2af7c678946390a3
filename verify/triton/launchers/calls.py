"""From the values of a path's symbols to a call that can be run."""

from collections.abc import Mapping
from typing import Any

from ....shapes.symbolic.evaluate import evaluate
from ....shapes.symbolic.nodes import Expr, is_expression, symbol
from ...exploration.approximations import at_ordinal
from ...exploration.integers import SymbolicInt
from ..candidates import Candidate, TensorArgument
from ..traces import Real, Tensor
from .arguments import ONE_AS_FLOAT
from .paths import LauncherPath


def fill_of(name: str) -> Expr:
    """Returns the symbol for the elements of an input on which a fault does not depend."""
    return symbol(f"{name}[...]")


def call_at(
    path: LauncherPath,
    model: Mapping[str, int],
    obligation: str,
    values: Mapping[str, Mapping[int, int]] | None = None,
) -> Candidate:
    """`values` has the elements that matter, for each input."""

    def concrete(name: str, value: Any) -> Any:
        if isinstance(value, Tensor):
            shape, strides = concrete(name, value.shape), concrete(name, value.strides)
            elements, fill = (values or {}).get(name, {}), model.get(fill_of(name).name)
            return TensorArgument(value.dtype.name, shape, strides, elements, fill)
        if isinstance(value, Real):
            return at_ordinal(model[name] + ONE_AS_FLOAT)
        if type(value) is tuple:
            return tuple(concrete(name, entry) for entry in value)
        value = value._held.expression if type(value) is SymbolicInt else value
        return evaluate(value, model) if is_expression(value) else value

    arguments = {name: concrete(name, value) for name, value in path.arguments.items()}
    device = {name: concrete(name, value) for name, value in path.device.items()}
    return Candidate(obligation, "", arguments, device=device)
