"""The language of rules and computes on plain integers, as the manual defines it.

It imports nothing of the toolkit, so that no mistake can be shared with the prover.
"""

import builtins
import itertools
import math
from dataclasses import dataclass, field
from types import SimpleNamespace

MOST_ITERATIONS = 150
UNWRITTEN = math.nan
"""Whatever is computed from an unwritten element is NaN as well."""


class ShapeError(ValueError):
    """The call is refused."""


class Number(int):
    """A numeric attribute. A rule sees a `Size`, so only a code is an `int` to it."""


@dataclass
class Observations:
    """What has happened during one call."""

    wraps: bool = False
    """Whether arithmetic is that of int64."""
    requirements: set[str] = field(default_factory=set)
    has_overflowed: bool = False
    has_left_bounds: bool = False
    has_used_unwritten: bool = False
    has_skipped_iterations: bool = False
    arbitrary: int = 0
    """The value that `every` gives."""


observed = Observations()


def isinstance(value, kind):
    return type(value) is not Number and builtins.isinstance(value, kind)


def inspected(value):
    """Returns an operand of a comparison or a division, for which wrapping would matter."""
    if type(value) is not int or -(2**63) <= value < 2**63:
        return value
    observed.has_overflowed = True
    return (value + 2**63) % 2**64 - 2**63 if observed.wraps else value


def require(condition, message):
    observed.requirements.add(message)
    if not condition:
        raise ShapeError(message)


def every(name):
    return observed.arbitrary


def minimum(*sizes):
    return min(map(inspected, sizes))


def maximum(*sizes):
    return max(map(inspected, sizes))


def clamp(size, low, high):
    return minimum(maximum(size, low), high)


def ceil_divide(dividend, divisor):
    return inspected(dividend - 1) // inspected(divisor) + 1


def within(index, size):
    return 0 <= inspected(index) < inspected(size)


def same_sizes(left, right):
    return left == right


def implies(premise, conclusion):
    return not premise or conclusion


all_of, total, product, decide, as_index = all, sum, math.prod, bool, int


def _last(shape, rank):
    return ((1,) * rank + tuple(shape))[len(shape) :]


def per_axis(rule, *shapes):
    rank = max(map(len, shapes))
    return tuple(map(rule, *(_last(shape, rank) for shape in shapes)))


def along(shape, rule, *others):
    return tuple(map(rule, shape, *(_last(other, len(shape)) for other in others)))


def marks(shape, axes):
    return tuple(axis in (axes if type(axes) is tuple else [axes]) for axis in range(len(shape)))


def broadcast(*shapes):
    def joined(*sizes):
        stretched = set(sizes) - {1}
        require(len(stretched) <= 1, "the shapes must broadcast")
        return max(stretched, default=1)

    return per_axis(joined, *shapes)


def require_broadcasts_to(shape, target):
    require(broadcast(shape, target) == target, "the shape must broadcast to the target")


def require_same_shape(left, right):
    require(left == right, "the shapes must be equal")


class Computed:
    def __init__(self, shape, element):
        self.shape, self.rank, self.element = tuple(shape), len(shape), element

    def __getitem__(self, at):
        return self.element(_coordinates(at))

    def __add__(self, other):
        return Computed(self.shape, lambda at: self[at] + other[at])

    def broadcast(self, at):
        return self[along(self.shape, lambda size, index: 0 if size == 1 else index, at)]


class Tensor(Computed):
    """A tensor of a rule, and an array of a compute. `initial` gives the element at an offset."""

    def __init__(self, shape, dtype, initial=lambda offset: UNWRITTEN):
        super().__init__(shape, self._load)
        self.dtype, self.initial, self.stored = dtype, initial, {}

    def like(self, shape):
        return Tensor(shape, self.dtype)

    @property
    def flat(self):
        view = Tensor([math.prod(self.shape)], self.dtype, self.initial)
        view.stored = self.stored
        return view

    def __setitem__(self, at, value):
        observed.has_used_unwritten |= math.isnan(value)
        if (offset := self._offset(_coordinates(at))) is not None:
            self.stored[offset] = value

    def accumulate(self, at, value):
        self[at] += value

    def elements(self):
        offsets = range(math.prod(max(size, 0) for size in self.shape))
        return [self.stored.get(offset, self.initial(offset)) for offset in offsets]

    def _load(self, at):
        offset = self._offset(at)
        return 0 if offset is None else self.stored.get(offset, self.initial(offset))

    def _offset(self, at):
        offset = 0
        for index, size in zip(at, self.shape, strict=True):
            if not 0 <= index < size:
                observed.has_left_bounds = True
                return None
            offset = offset * size + index
        return offset


def _coordinates(at):
    return (at,) if builtins.isinstance(at, int) else tuple(at)


compute, scratch = Computed, Tensor


def Local(initial):
    return SimpleNamespace(value=initial)


def loops(shape):
    """Returns each position of a small shape, and only the corners of a large one."""
    shape = [inspected(size) for size in shape]
    if any(size <= 0 for size in shape):
        return []
    if math.prod(shape) <= MOST_ITERATIONS:
        return itertools.product(*map(range, shape))
    observed.has_skipped_iterations = True
    return itertools.product(*({0, size - 1} for size in shape))


def loop(extent):
    return (index for (index,) in loops([extent]))


def reduce_sum(shape, element):
    return sum(map(element, loops(shape)))


def checked_index(index, size, at):
    if not -size <= index < size:
        raise ShapeError("an index is out of range")
    return index % size
