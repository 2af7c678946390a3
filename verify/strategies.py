"""Hypothesis strategies of an operator's calls, for users' own tests."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from hypothesis import reject, strategies

from ..ops import Data, Operator, Tensor
from ..ops.declaration.operator import invoke
from ..ops.inference import apply_rule
from ..shapes import ShapeError
from .fuzzing.calls import Generator
from .fuzzing.choices import Choices, Option
from .fuzzing.data import Example, fill
from .results.counterexamples import array_source, source
from .scopes.domain import Domain
from .sources.modules import find

__all__ = ["Arguments", "calls"]

_ATTEMPTS = 12


@dataclass(frozen=True, eq=False)
class Arguments:
    """A call, as in `kernel(*call.inputs, **call.attrs)`."""

    inputs: list[Data]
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
    """Calls that an operator accepts; or, unless `valid`, well-typed ones that it refuses.

    `dtypes` restricts the data inputs, `attrs` pins attributes, and `max_elements` bounds each
    input and output. They shrink towards low ranks and small sizes.
    """
    if max_elements < 1:
        raise ShapeError(f"max_elements must be >= 1, not {max_elements}")
    domain = Domain.of(find(operator), max_rank, dtypes, attrs)
    attempt = partial(_attempt, domain, valid, max_elements)
    if not any(attempt(Choices(str(seed))) for seed in range(_ATTEMPTS)):
        wanted = f"{'valid' if valid else 'invalid'} call of {domain.operator.name}"
        raise ShapeError(f"found no {wanted} ({domain.scope()}; <= {max_elements} elements)")

    @strategies.composite
    def calls(draw: strategies.DrawFn) -> Arguments:
        return attempt(_Drawn(draw)) or reject()

    return calls()


def _attempt(domain: Domain, valid: bool, max_elements: int, pick: Choices) -> Arguments | None:
    # A generator learns as it goes, but the same draws must always give the same call.
    fresh = partial(Generator, domain, max_elements)
    for _ in range(_ATTEMPTS):
        call = fresh().valid(pick) if valid or pick([True, True, False]) else None
        if not valid:
            call = fresh().wide(pick) if call is None else fresh().near_miss(call, pick)
        if call is None:
            break
        if fresh().is_small(call):
            example = fill(domain.operator, call, pick)
            if _is_valid(domain, example) is valid:
                return Arguments([each.copy() for each in example.arrays], call.plain_attrs)
    return None


class _Drawn(Choices):
    """Each pick is a draw of its own, which shrinks far better than a tape does."""

    def __init__(self, draw: strategies.DrawFn) -> None:
        super().__init__(str(draw(strategies.integers(0, 1 << 16))))
        self._draw = draw

    def __call__(self, options: Sequence[Option], /) -> Option:
        # Options are repeated to give them weight. Side by side, a lower draw is never less simple.
        ordered = sorted(options, key=options.index) if len(options) <= 64 else options
        return ordered[self._draw(strategies.integers(0, len(options) - 1))]


def _is_valid(domain: Domain, example: Example) -> bool | None:
    """The reference has the last word on values, such as an index. None if it passes over them."""
    operator, call = domain.operator, example.call
    tensors = [Tensor(each.shape, each.dtype, values=each) for each in example.arrays]
    try:
        apply_rule(operator, tensors, call.attrs)
    except ShapeError:
        return False
    try:
        with np.errstate(all="ignore"):
            if reference := operator.statements.reference:
                invoke(reference, [each.copy() for each in example.arrays], call.plain_attrs)
    except (NotImplementedError, MemoryError):
        return None
    except Exception:
        return False
    return True
