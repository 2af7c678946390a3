"""The cases of an audit: each small change to a few valid calls, and then a walk at random."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

from ...fuzzing.choices import Choices
from ...pytorch.arguments import Arguments, Leaf, Operand
from ...pytorch.cases import Case
from ...pytorch.hints import Hints, words_for
from ...pytorch.mutations import Mutator, operand_of
from .calls import GRADIENT, LAYOUTS

_DTYPES = ("float64", "float16", "int64", "bool", "complex64", "uint8", "int32", "bfloat16")
_VALUES: dict[str, tuple[Any, ...]] = {
    "int": (0, -1, 1, 2, 3, 7),
    "float": (0.0, -1.5, 0.7, 2.5),
    "scalar": (0, -1, 2, 0.5, True),
    "bool": (False, True),
}


def plainest_forms(calls: Mapping[Arguments, Sequence[Sequence[int]]]) -> list[Arguments]:
    """Returns a call of each highest rank, and one with the most tensors.

    `calls` has the shapes of each one's outputs. Where a size is 1, a wrong stride does not show.
    """

    def oddness(call: Arguments) -> tuple[int, ...]:
        operands = call.operands.values()
        unusual = sum(x.dtype not in ("float32", "int64") for x in operands)
        negative = sum(number < 0 for number in call.integers.values())
        shapes = [*(operand.shape for operand in operands), *calls[call]]
        narrow = sum(size < 2 for shape in shapes for size in shape or [1])
        distinct = len({*call.sizes.values()})
        return unusual, len({x.dtype for x in operands}), negative, narrow, -distinct

    ordered, forms = sorted((x for x in calls if not x.is_empty), key=oddness), {}
    for call in reversed(ordered):
        forms[max((len(x.shape) for x in call.operands.values()), default=0)] = call
    # Of two ranks, the higher is the one with a batch.
    ranks = sorted(forms, key=lambda rank: -rank if len(forms) <= 2 else abs(rank - 3.9))
    fullest = sorted(ordered, key=lambda call: -len({x.partition("[")[0] for x in call.operands}))
    is_fuller = ranks and len(fullest[0].operands) > len(forms[ranks[0]].operands)
    firsts = [forms[rank] for rank in ranks]
    return list(dict.fromkeys([*firsts[:1], *fullest[: bool(is_fuller)], *firsts[1:]]))


def widened(call: Arguments) -> Iterator[Case]:
    """Yields the call with fuller tensors and larger numbers, to find one with no size of 1."""
    if call.operands:
        shape = max((operand.shape for operand in call.operands.values()), key=len)
        alike = call.with_operands(call.operands, shape=shape)
        absent = [x.name for x in call.leaves if x.parameter.kind == "tensor" and not x.value]
        floats = [name for name, operand in call.operands.items() if "float" in operand.dtype]
        in_range = alike.with_operands(floats, elements="unit")
        yield from (Case(alike), Case(in_range))
        for base, given in product((in_range, call), (shape, shape[:1], shape[1:2], shape[-1:])):
            yield Case(base.with_leaves(dict.fromkeys(absent, Operand("float32", given))))
    for extra in (0, 3):
        grown = call.with_numbers({x: size + extra for x, size in call.sizes.items()})
        yield Case(grown)
        for parameter in (x.name for x in call.parameters if x.kind == "int" and x.is_list):
            items = [name for name in call.integers if name.partition("[")[0] == parameter]
            yield Case(grown.with_numbers({name: 2 + at % 2 for at, name in enumerate(items)}))


def laid_out(call: Arguments) -> Iterator[Case]:
    """With an odd seed, an `out=` is left to be resized."""
    for layout in LAYOUTS:
        names = [*call.operands, GRADIENT]
        for chosen in [names, *([name] for name in names if layout in LAYOUTS[:2])]:
            yield Case(call, layouts=tuple((name, layout) for name in chosen))
    yield Case(call, seed=1, layouts=tuple((name, LAYOUTS[0]) for name in call.operands))


def swept(call: Arguments) -> Iterator[Case]:
    yield Case(call)
    yield Case(call, seed=1)
    for change in (_other_sizes, _divided, _other_ranks, _other_options, _other_dtypes):
        yield from map(Case, change(call))


def wandered(pick: Choices, call: Arguments) -> Case:
    """Faults of rounding need several numbers to be just so, so all may be drawn anew."""
    if call.numbers and pick.one_in(2):
        sizes = {size: pick([size, size, 1, 2, 3, 4, 5, 7]) for size in call.sizes.values()}
        numbers = {name: sizes[size] for name, size in call.sizes.items()}
        for name, now in call.integers.items():
            numbers[name] = pick([now, now, sizes.get(now, now), now + 1, 1, 2, 3])
        flags = (x for x in call.leaves if x.parameter.kind == "bool" and pick.one_in(3))
        call = call.with_numbers(numbers).with_leaves({x.name: not x.value for x in flags})
    else:
        for _ in range(pick([1, 1, 2])):
            call = Mutator(pick, Hints(), 5).mutated(call, Hints())
    names = [*call.operands, GRADIENT] if pick.one_in(3) else []
    layout = pick(LAYOUTS)
    return Case(
        call, pick([0, 0, 1]), None, tuple((x, layout) for x in names if not pick.one_in(3))
    )


def _other_sizes(call: Arguments) -> Iterator[Arguments]:
    sizes = call.sizes
    for size in dict.fromkeys(sizes.values()):
        for other in (0, 1):
            yield call.with_numbers({name: other for name in sizes if sizes[name] == size})
        emptied = call.with_numbers({name: 0 for name in sizes if sizes[name] == size})
        for name, operand in islice(call.operands.items(), 3 * (len(call.operands) > 1)):
            yield emptied.with_operands([name], shape=(1,) * len(operand.shape))  # broadcast
    for axis in ("[0]", "[1]"):
        yield call.with_numbers({name: 0 for name in sizes if name.endswith(axis)})
    for name, size in sizes.items():
        yield from (call.with_numbers({name: other}) for other in (0, 1, size + 1))


def _divided(call: Arguments) -> Iterator[Arguments]:
    """Yields even sizes with a count of 2, such as of groups, which one size may have to match."""
    even = call.with_numbers({name: size + size % 2 for name, size in call.sizes.items()})
    for count in (name for name, now in call.integers.items() if now == 1 and "[" not in name):
        yield even.with_numbers({count: 2})
        for name, size in islice(even.sizes.items(), 2):
            yield even.with_numbers({count: 2, name: 2 * size})


def _other_ranks(call: Arguments) -> Iterator[Arguments]:
    operands = call.operands
    rank = max((len(x.shape) for x in operands.values()), default=0)
    highest = [name for name in operands if len(operands[name].shape) == rank]
    for names in [highest, *([name] for name in operands)]:
        for kept, added in ((slice(1, None), ()), (slice(None), (2,)), (slice(0), ())):
            shapes = {name: added + operands[name].shape[kept] for name in names}
            yield call.with_leaves({x: replace(operands[x], shape=shapes[x]) for x in names})


def _other_dtypes(call: Arguments) -> Iterator[Arguments]:
    operands = call.operands
    first = next((operand.dtype for operand in operands.values()), None)
    alike = [name for name in operands if operands[name].dtype == first]
    for names in [alike, *([name] for name in operands)]:
        for dtype in ("float32", *_DTYPES)[: None if names is alike else 7]:
            yield call.with_leaves({x: operand_of(dtype, operands[x].shape) for x in names})


def _other_options(call: Arguments) -> Iterator[Arguments]:
    for position, (parameter, now) in enumerate(zip(call.parameters, call.values, strict=True)):
        values = _values_for(Leaf(parameter.name, parameter, now), call)
        options: list[Any] = [None] * parameter.is_optional
        if parameter.is_list and parameter.kind != "pinned":
            items = now or ()
            options += [(), items[:1], items[:-1], items + items[-1:]]
            options += [(x,) * (len(items) or parameter.length or 1) for x in values]
            options += [(*items[:-1], x) for x in values[:5]]
            options += [(None, *items)] * parameter.has_optional_items
        else:
            options += values
        yield from (call.with_value(position, option) for option in options)


def _values_for(leaf: Leaf, call: Arguments) -> list[Any]:
    parameter = leaf.parameter
    if parameter.kind == "tensor" and not leaf.value:
        shapes = (x.shape for x in call.operands.values())
        vectors = dict.fromkeys((size,) for size in call.sizes.values())
        return [Operand("float32", shape) for shape in (*vectors, *shapes)]
    words = words_for(parameter.name) if parameter.kind == "string" else ()
    return [*_VALUES.get(parameter.kind, ()), *parameter.options, *words]
