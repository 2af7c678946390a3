"""Hypothesis strategies of an operator's calls, for users' own tests."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies

from ..ops import Operator, Tensor
from ..ops.declaration.operator import invoke
from ..ops.inference import apply_rule
from ..shapes import ShapeError
from .fuzzing.calls import Generator
from .fuzzing.choices import Choices
from .fuzzing.data import Example
from .fuzzing.search import Examples
from .results.literals import array_source, source
from .scopes.domain import Domain
from .sources.modules import find

__all__ = ["Arguments", "calls"]

_ATTEMPTS = 12


@dataclass(frozen=True, eq=False)
class Arguments:
    """A call, as in `kernel(*call.inputs, **call.attrs)`."""

    inputs: list[Any]
    """Arrays, and None for an optional input that is not given."""
    attrs: dict[str, Any]

    def __repr__(self) -> str:
        attrs = ", ".join(f"{name!r}: {source(value)}" for name, value in self.attrs.items())
        return f"Arguments([{', '.join(map(array_source, self.inputs))}], {{{attrs}}})"

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """Hypothesis would otherwise print a dataclass field by field."""
        printer.text(repr(self))


def calls(
    operator: str | Operator,
    /,
    *,
    valid: bool = True,
    dtypes: Iterable[object] | None = None,
    attrs: Mapping[str, Any] | None = None,
    max_rank: int = 4,
    max_elements: int = 4096,
) -> strategies.SearchStrategy[Arguments]:
    """Returns a strategy of the calls that an operator accepts or, unless `valid`, refuses.

    `dtypes` restricts the data inputs, `attrs` pins attributes, and `max_elements` bounds each
    input and output. They shrink towards low ranks and small sizes.
    """
    if max_elements < 1:
        raise ShapeError(f"max_elements must be >= 1, not {max_elements}")
    domain = Domain.of(find(operator), max_rank, dtypes, attrs)
    generator = Generator(domain, max_elements)

    def is_wanted(example: Example) -> bool:
        return generator.is_small(example.call) and _is_valid(domain, example) is valid

    examples = Examples(generator, bool(valid), is_wanted)
    if not any(examples.draw_with(Choices(seed)) for seed in range(_ATTEMPTS)):
        wanted = f"{'valid' if valid else 'invalid'} call of {domain.operator.name}"
        raise ShapeError(f"found no {wanted} ({domain.scope()}; <= {max_elements} elements)")
    return examples.map(lambda example: Arguments(example.arguments, example.call.plain_attrs))


def _is_valid(domain: Domain, example: Example) -> bool | None:
    """The reference has the last word on values, such as an index. None if it passes over them."""
    operator, call = domain.operator, example.call
    tensors = call.arguments(Tensor(x.shape, x.dtype, values=x) for x in example.arrays)
    try:
        apply_rule(operator, tensors, call.attrs)
    except ShapeError:
        return False
    try:
        with np.errstate(all="ignore"):
            if reference := operator.statements.reference:
                invoke(reference, example.arguments, call.plain_attrs)
    except (NotImplementedError, MemoryError):
        return None
    except Exception:
        return False
    return True
