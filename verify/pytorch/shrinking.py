"""Making a failing case smaller and more ordinary, for as long as it fails in the same way."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from math import prod

from ..fuzzing.shrinking import below, without
from .arguments import Arguments, Operand
from .cases import Case
from .elements import PLAINEST, SAFEST
from .growth import Direction, reaching
from .hints import DTYPES
from .mutations import operand_of
from .parameters import REQUIRED

_MOST_TRIALS = 600


def shrunk(case: Case, fails: Callable[[Case], bool], directions: Iterable[Direction]) -> Case:
    known, tried, trials = list(directions), set[object](), 0
    while True:
        for other in _neighbours(case, known):
            if (key := (other.arguments.key, other.seed, other.scale, other.layouts)) in tried:
                continue
            if _weight(other) < _weight(case) and trials < _MOST_TRIALS:
                tried.add(key)
                trials += 1 + other.arguments.extent // (1 << 18)
                if fails(other):
                    case = other
                    break
        else:
            return case


def _weight(case: Case) -> tuple[int, ...]:
    arguments, operands = case.arguments, case.arguments.operands.values()
    unusual = sum([*DTYPES, x.dtype].index(x.dtype) for x in operands)
    constants = (x for x in arguments.leaves if x.parameter.kind == "constant")
    unusual += sum(leaf.value not in (None, leaf.parameter.options[0]) for leaf in constants)
    parts = len(arguments.leaves) + len(arguments.sizes) + len(operands)
    elements = sum(prod(max(size, 1) for size in operand.shape) for operand in operands)
    numbers = sum(2 * abs(number) + (number < 0) for number in arguments.numbers.values())
    stated = zip(arguments.parameters, arguments.values, strict=True)
    changed = sum(value not in (parameter.value, None) for parameter, value in stated)
    plain = (case.seed != PLAINEST) + (case.scale is not None)
    # A fault that shows with elements must not be taken for one of empty tensors alone.
    return arguments.is_empty, len(case.layouts), unusual, parts, elements, numbers, changed, plain


def _neighbours(case: Case, directions: list[Direction]) -> Iterator[Case]:
    for position in range(len(layouts := case.layouts)):
        yield replace(case, layouts=layouts[:position] + layouts[position + 1 :])
    arguments = case.arguments
    for other in chain(
        _smaller(arguments, directions), _plainer(arguments), _with_fewer_parts(arguments)
    ):
        yield replace(case, arguments=other)
        if other.extent <= 64 and case.seed not in (SAFEST, PLAINEST):  # some values may be needed
            yield replace(case, arguments=other, seed=case.seed + 1)
    yield replace(case, seed=PLAINEST, scale=None)
    yield replace(case, scale=None)


def _smaller(arguments: Arguments, directions: list[Direction]) -> Iterator[Arguments]:
    numbers = arguments.numbers
    alike = (
        dict.fromkeys([x for x in numbers if numbers[x] == value], 1) for value in numbers.values()
    )
    own = [direction for direction in directions if direction.keys() <= numbers.keys()]
    ways = [*alike, *own, *({name: 1} for name in numbers)]
    for direction in sorted(ways, key=lambda way: -numbers[next(iter(way))]):
        for size in below(numbers[next(iter(direction))]):
            yield reaching(arguments, direction, size)


def _plainer(arguments: Arguments) -> Iterator[Arguments]:
    operands = arguments.operands
    free = [
        x.name for x in arguments.leaves if isinstance(x.value, Operand) and not x.parameter.type
    ]
    alike = ([x for x in free if operands[x].dtype == operands[name].dtype] for name in free)
    for names in [free, *alike, *([name] for name in free)]:
        for dtype in DTYPES[:2]:
            yield arguments.with_leaves({x: operand_of(dtype, operands[x].shape) for x in names})
    for position, parameter in enumerate(arguments.parameters):
        if parameter.kind == "constant" and not parameter.is_list:
            yield arguments.with_value(position, parameter.options[0])
        if parameter.is_optional:
            yield arguments.with_value(position, None)
        if parameter.value not in (REQUIRED, None) and parameter.kind not in ("pinned", "constant"):
            default = parameter.value
            yield arguments.with_value(position, tuple(default) if parameter.is_list else default)


def _with_fewer_parts(arguments: Arguments) -> Iterator[Arguments]:
    """Yields the call without one axis of all tensors or of one, or without one item of a list."""
    operands = arguments.operands
    free = [
        x.name for x in arguments.leaves if isinstance(x.value, Operand) and not x.parameter.type
    ]
    rank = max((len(operands[name].shape) for name in free), default=0)
    highest = [name for name in free if len(operands[name].shape) == rank]
    for names in [free, highest, *([name] for name in free)]:
        for at in (*range(rank), *range(-1, -rank - 1, -1)):
            cut = {x: replace(operands[x], shape=without(operands[x].shape, at)) for x in names}
            yield arguments.with_leaves(cut)
    for position, value in enumerate(arguments.values):
        if isinstance(value, tuple) and not arguments.parameters[position].length:
            yield from (
                arguments.with_value(position, without(value, x)) for x in range(len(value))
            )
