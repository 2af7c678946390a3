"""The parameters of a generated operator: how each is declared, called and seen by the rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

from .vocabulary import Number, require

Shape = tuple[int, ...]
SIZES = (0, 1, 2, 3, 7)
NUMBERS = (-2, -1, 0, 1, 2, 3, 5, 2**62, 2**63 - 1)
INDICES = (0, 1, -1, 2, -4, 9)
HIGHEST_RANK = 6


class Call(NamedTuple):
    shapes: tuple[Shape | None, ...]
    dtype: str
    attrs: dict[str, Any]
    index: int = 0
    """The value of each element of an index tensor."""


@dataclass(frozen=True)
class Input:
    name: str
    dtypes: str
    """As the arguments of `ops.Input` spell them."""
    min_rank: int = 0
    max_rank: int = 64
    is_optional: bool = False
    is_variadic: bool = False
    has_default: bool = False
    holds_indices: bool = False

    def __str__(self):
        ranks = f", min_rank={self.min_rank}" * (self.min_rank > 0)
        ranks += f", max_rank={self.max_rank}" * (self.max_rank < 64)
        annotation = f"Annotated[ops.Tensor, ops.Input({self.dtypes}{ranks})]"
        annotation += " | None" * self.is_optional + " = None" * self.has_default
        return f"{'*' * self.is_variadic}{self.name}: {annotation}"

    def takes(self, shape):
        return self.is_optional if shape is None else self.min_rank <= len(shape) <= self.max_rank

    def options(self, main):
        """Returns lists of arguments, most of them like the shape of the main input."""
        longer = tuple(size + 1 for size in main)
        near = [main, main, main[1:], main[:1], (*main[:-1], 1), longer, (), (0,), (2,), None, None]
        shapes = [shape for shape in near if self.takes(shape)]
        if not self.is_variadic:
            return [[shape] for shape in shapes]
        return [[*[main] * count, shape] for count in range(4) for shape in shapes]


@dataclass(frozen=True)
class Attribute:
    name: str
    annotation: str
    options: Callable[[int], Sequence[Any]]
    """The values to try, given the rank of the main input."""
    resolve: Callable[[Any, int], Any] = lambda value, rank: value
    """Returns a value as the rule sees it, or refuses it."""
    is_numeric: bool = False
    """Whether its integers are arguments of the kernel, and not structure."""

    def __str__(self):
        return f"{self.name}: {self.annotation}"


def number(name, low, high=None, code=None):
    def resolve(value, rank):
        if value == code:
            return int(value)
        require(low is None or value >= low, f"{name} is too low")
        require(high is None or value <= high, f"{name} is too high")
        return Number(value)

    codes = "" if code is None else f", codes=[{code}]"
    annotation = f"Annotated[Size, ops.Integer({low}, {high}{codes})]"
    return Attribute(name, annotation, lambda rank: (*NUMBERS, 1, 2), resolve, is_numeric=True)


def numbers(name, low, per_axis=1, states_lengths=False, default=""):
    """Returns a list of sizes, which has `per_axis` entries for each axis of the input `x`."""

    def options(rank):
        patterns = [(0,), (1,), (2,), (1, 0), (0, 1, 2), (2, 1), (-1, 1)]
        return [(), (1,), *((pattern * per_axis * rank)[: per_axis * rank] for pattern in patterns)]

    def resolve(value, rank):
        require(not states_lengths or len(value) in (0, per_axis * rank), f"{name} is too long")
        require(all(low <= entry <= 9 for entry in value), f"{name} is out of range")
        return tuple(value)

    lengths = f", lengths=lambda site: [0, {per_axis} * site.rank('x')]" * states_lengths
    annotation = f"Annotated[Sizes, ops.Integers({low}, 9{lengths})]{default}"
    return Attribute(name, annotation, options, resolve, is_numeric=True)


def choice(name, *values):
    annotation = "bool" if values == (False, True) else f"Literal{list(values)}"
    return Attribute(name, "None" if values == (None,) else annotation, lambda rank: values)


def axis(name):
    def resolve(value, rank):
        require(-rank <= value < rank, f"{name} is out of range")
        return value % rank

    return Attribute(
        name, "Annotated[int, ops.AxisOf('x')]", lambda rank: range(-1, max(rank, 1)), resolve
    )


def axes(name):
    def options(rank):
        return [(), (0,), (-1,), (rank - 1, 0), tuple(range(rank))]

    def resolve(value, rank):
        resolved = tuple(axis(name).resolve(entry, rank) for entry in value)
        require(len(set(resolved)) == len(resolved), f"{name} repeats an axis")
        return resolved

    return Attribute(name, "Annotated[tuple[int, ...], ops.AxesOf('x')]", options, resolve)


def union(general, special, is_special_first):
    """Returns an attribute that takes values of either kind. Their types tell them apart."""

    def resolve(value, rank):
        is_special = any(type(value) is type(option) for option in special.options(rank))
        return (special if is_special else general).resolve(value, rank)

    members = [general.annotation, special.annotation][:: -1 if is_special_first else 1]
    return Attribute(
        general.name,
        " | ".join(members),
        lambda rank: [*general.options(rank), *[*special.options(rank)] * 2],
        resolve,
        general.is_numeric,
    )


@dataclass
class Signature:
    """Its main input is named `x`."""

    inputs: list[Input]
    attributes: list[Attribute]
    dtypes: tuple[str, ...]

    def __str__(self):
        return self._listed(self.inputs, self.attributes)

    def names(self):
        """Returns the parameters without their annotations, as the other statements list them."""
        inputs = ["*" * x.is_variadic + x.name + "=None" * x.has_default for x in self.inputs]
        return self._listed(inputs, [attribute.name for attribute in self.attributes])

    def slots(self, count):
        """Returns the input that takes each of `count` arguments."""
        return [*self.inputs, *[self.inputs[-1]] * count][:count]

    def calls(self, random, most):
        """Yields the small calls of each rank: all, or `most` for each of `4 * most` shapes."""
        main = next(tensor for tensor in self.inputs if tensor.name == "x")
        for rank in range(main.min_rank, min(main.max_rank, HIGHEST_RANK) + 1):
            sizes = SIZES if rank <= 2 else (0, 1, 1, 1, 1, 2, 2, 2, 3)
            for shape in _combinations(random, [sizes] * rank, 4 * most):
                inputs = [[[shape]] if x is main else x.options(shape) for x in self.inputs]
                attributes = [attribute.options(rank) for attribute in self.attributes]
                indices = INDICES if any(x.holds_indices for x in self.inputs) else [0]
                options = [self.dtypes, indices, *inputs, *attributes]
                for dtype, index, *values in _combinations(random, options, most):
                    shapes = tuple(shape for group in values[: len(inputs)] for shape in group)
                    names = (attribute.name for attribute in self.attributes)
                    attrs = dict(zip(names, values[len(inputs) :], strict=True))
                    yield Call(shapes, dtype, attrs, index)

    def _listed(self, inputs, attributes):
        star = ["*"] if attributes and not self.inputs[-1].is_variadic else []
        return ", ".join(map(str, [*inputs, *star, *attributes]))


def _combinations(random, options, most):
    if prod(map(len, options)) <= most:
        return list(product(*options))
    return [tuple(map(random.choice, options)) for _ in range(most)]
