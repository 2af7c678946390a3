"""The calls of a launcher, as symbols and stand-ins."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product as combinations
from typing import Any

import torch

from ....shapes import Size, TensorType, product
from ....shapes.limits import INT64_MAX
from ....shapes.rules.size import Sizes, all_of
from ....shapes.symbolic.nodes import TRUE, AtMost, Expr, conjuncts, names_in, substitute, symbol
from ...exploration import Inputs
from ...exploration.approximations import SymbolicFloat, ordinal
from ...exploration.monitor import Arguments
from ...proofs.goals import fits_int64
from ...pytorch.parameters import Parameter
from ..traces import ELEMENT, Memory, Real
from .layouts import Layout, is_empty, is_row_major
from .paths import abandon, path, readily_follows
from .tensors import wrapped
from .views import Storage, View

ONE_AS_FLOAT = ordinal(1.0)
"""A float's symbol counts from here, so that the smallest counterexample has 1.0."""
_MOST_SIGNATURES = 200


def typings(parameters: Sequence[Parameter], most_axes: int) -> list[list[Parameter]]:
    """Returns the parameters with a float32 type of each rank for each tensor that has none."""
    untyped = [x for x in parameters if x.kind == "tensor" and x.type is None and not x.is_list]
    ranks = range(most_axes + 1)
    choices = [(rank,) * len(untyped) for rank in ranks] if untyped else [()]
    if len(ranks) ** len(untyped) <= _MOST_SIGNATURES:
        choices = list(dict.fromkeys([*choices, *combinations(ranks, repeat=len(untyped))]))
    elif len(ranks) * 2 ** len(untyped) <= _MOST_SIGNATURES:  # some of them are vectors
        mixed = (each for rank in ranks for each in combinations((rank, 1), repeat=len(untyped)))
        choices = list(dict.fromkeys([*choices, *mixed]))

    def typed(parameter: Parameter, rank: int) -> Parameter:
        shape = [symbol(f"{parameter.name}.size({axis})") for axis in range(rank)]
        return replace(parameter, type=TensorType(shape, "float32"))

    made = ({x.name: typed(x, n) for x, n in zip(untyped, each, strict=True)} for each in choices)
    return [[typed_ones.get(x.name, x) for x in parameters] for typed_ones in made]


def fits_memory(shape: Sizes, steps: Sizes, itemsize: int, is_dense: bool) -> Iterator[Expr]:
    """Yields the conditions that a tensor can exist."""
    yield (product(shape) <= (INT64_MAX // itemsize if is_dense else INT64_MAX)).expression
    if not is_dense:
        last = sum(((size - 1) * step for size, step in zip(shape, steps, strict=True)), Size(0))
        yield ((last < INT64_MAX // itemsize) | is_empty(shape)).expression


@dataclass(frozen=True)
class Calls:
    """All the calls with these types that meet the stated facts."""

    parameters: Sequence[Parameter]
    size_facts: Sequence[Expr]
    value_facts: Mapping[str, Expr]

    def inputs(self) -> Inputs:
        premises, integers = list(self.size_facts), []
        for parameter in self.parameters:
            if parameter.type is not None:
                shape, strides = _shape_and_strides(parameter)
                premises += conjuncts(all_of(x >= 0 for x in (*shape, *strides)).expression)
                premises += [is_row_major(shape, strides).expression] * parameter.is_contiguous
            elif parameter.kind in ("int", "float", "scalar") and not parameter.is_list:
                integers.append(parameter.name)
        names = sorted(set(integers).union(*map(names_in, premises)))
        premises += (AtMost(0, symbol(name)) for name in names if name not in integers)
        ranges = tuple(fits_int64(symbol(name)) for name in names)
        known = tuple(dict.fromkeys(x for x in premises if x is not TRUE))
        return Inputs(names, self.arguments, known, ranges, readily_follows)

    def arguments(self, numbers: Mapping[str, Any]) -> Arguments:
        """The stand-ins are made once the call has begun, since making them can end the path."""
        return [numbers], {}

    def stand_ins(self, numbers: Mapping[str, Any]) -> Arguments:
        given = [(x, self._argument(x, numbers)) for x in self.parameters]
        positional = [value for parameter, value in given if not parameter.is_keyword]
        return positional, {x.name: value for x, value in given if x.is_keyword}

    def _argument(self, parameter: Parameter, numbers: Mapping[str, Any]) -> Any:
        here, name, value = path(), parameter.name, parameter.value
        kind = parameter.kind
        kind = ("int", "float")[here.choose(f"type({name})", 2)] if kind == "scalar" else kind
        if parameter.is_optional and parameter.kind != "pinned" and here.choose(f"{name}?", 2):
            value = None
        elif parameter.is_list or kind in ("string", "constant"):
            if kind != "pinned":
                abandon(f"{name} is {parameter}, so it needs a plain value as its type")
        elif kind == "tensor":
            return wrapped(self._tensor(parameter))
        elif kind == "int":
            here.arguments[name] = symbol(name)
            return numbers[name]
        elif kind == "float":
            here.arguments[name], place = Real(), Size(symbol(name)) + ONE_AS_FLOAT
            here.limits.append((abs(place) <= ordinal(math.inf) + 1).expression)
            return SymbolicFloat(sign=place, place=place)
        elif kind == "bool":
            value = bool(here.choose(name, 2))
        here.arguments[name] = value
        return value

    def _tensor(self, parameter: Parameter) -> View:
        assert parameter.type is not None
        here, name = path(), parameter.name
        shape, strides = _shape_and_strides(parameter)
        storage, dtype = (
            Storage(Memory(name, is_input=True)),
            getattr(torch, parameter.type.dtype.name),
        )
        storage.values = substitute(self.value_facts.get(name, TRUE), {name: ELEMENT})
        if parameter.type.strides is None:
            storage.free_strides = frozenset(map(str, strides))
        view = View(storage, dtype, shape, lambda: Layout(strides, strides, may_overlap=False))
        view.leaves = frozenset([name] * dtype.is_floating_point)
        here.arguments[name], here.contents[name] = view.record(), storage
        here.limits += fits_memory(shape, strides, dtype.itemsize, parameter.is_contiguous)
        if parameter.is_contiguous:
            view.take_as_contiguous()
        return view


def _shape_and_strides(parameter: Parameter) -> tuple[Sizes, Sizes]:
    assert parameter.type is not None
    free = (symbol(f"{parameter.name}.stride({axis})") for axis in range(parameter.type.rank))
    return tuple(map(Size, parameter.type.shape)), tuple(map(Size, parameter.type.strides or free))
