"""Guesses at valid calls: first ones from the schema alone, and small changes to any call."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

from ...reports.layouts import LAYOUTS
from ..fuzzing.choices import Choices
from .arguments import Arguments, Elements, Leaf, Operand
from .hints import DTYPES, Hints, words_for
from .parameters import REQUIRED, Parameter

MOST_RANK = 6
_FLOATS = (0.5, 1.0, 2.0, 1e-5, 0.25, 3.0, 0.0, -1.5)
_OF_INTEGERS: tuple[Elements, ...] = ("positions", "any", "zeros", "ones", "counting", "offsets")
_OF_FLOATS: tuple[Elements, ...] = ("any", "unit", "ones", "zeros", "counting", "definite")
_INTEGER_NAMES = ("ind", "idx", "ids", "offset", "label", "len", "pos", "count", "table", "zero_p")
"""Parts of the names of tensors that are likely to hold integers."""


def first_guesses(parameters: tuple[Parameter, ...]) -> Iterator[Arguments]:
    """Yields calls whose sizes are all alike, which meets most requirements of any operator."""
    for size, rank, number, is_named in product(
        (2, 1, 4, 3), (2, 1, 3, 4, 0, 5), (1, 0, 2), (1, 0)
    ):
        shape = (size,) * rank
        values = (_first(x, shape, number, bool(is_named), is_given=False) for x in parameters)
        yield Arguments(parameters, tuple(values))


def operand_of(dtype: str, shape: tuple[int, ...]) -> Operand:
    return Operand(dtype, shape, "positions" if "int" in dtype else "any")


def _first(
    parameter: Parameter, shape: tuple[int, ...], number: int, is_named: bool, is_given: bool
) -> Any:
    """With `is_named`, a tensor's name may suggest its dtype."""
    default, kind = parameter.value, parameter.kind
    if kind == "pinned" or (parameter.is_optional and not is_given):
        return None
    if default not in (REQUIRED, None) and kind not in ("tensor", "constant"):
        return tuple(default) if isinstance(default, list) else default
    item: Any = {"int": number, "float": 0.5, "bool": False, "scalar": 2}.get(kind)
    if kind == "constant":
        item = parameter.options[0]
    elif kind == "string":
        item = next(iter(words_for(parameter.name)), "")
    elif kind == "tensor" and (stated := parameter.type):
        item = Operand(stated.dtype.name, (max(shape, default=2),) * stated.rank)
    elif kind == "tensor":
        is_index = is_named and any(part in parameter.name for part in _INTEGER_NAMES)
        is_mask = is_named and any(part in parameter.name for part in ("mask", "cond"))
        item = operand_of("int64" if is_index else "bool" if is_mask else "float32", shape)
    return (item,) * (parameter.length or 2) if parameter.is_list else item


class Mutator:
    def __init__(self, pick: Choices, in_code: Hints, most_rank: int = MOST_RANK) -> None:
        self._pick, self._in_code, self.most_rank = pick, in_code, most_rank
        self._said = Hints()

    def mutated(self, arguments: Arguments, said: Hints) -> Arguments:
        """Returns the call with one thing changed, perhaps as its refusal has `said`."""
        self._said = said
        free = [
            x for x in arguments.leaves if isinstance(x.value, Operand) and not x.parameter.type
        ]
        moves: list[Callable[[Arguments], Arguments]] = [self._one_argument] * 4
        if arguments.numbers:
            moves += [self._one_number, self._one_number, self._equal_numbers]
        if free:
            moves += [self._one_shape] * 4 + [self._many_shapes] * 2 + [self._dtypes] * 3
        if arguments.operands:
            moves.append(self._elements)
            moves += [self._layout] * bool(said.words)
        return self._pick(moves)(arguments) if arguments.parameters else arguments

    def _number(self, arguments: Arguments, now: int) -> int:
        pick, others = self._pick, list(arguments.numbers.values()) or [2]
        one, other = pick(others), pick(others)
        combined = [one * 2, one // 2, one + 1, one - 1, one * other, one + other]
        pools = [(0, 1, 2, 3, 4), others, others, combined, (now + 1, now - 1, now * 2, now // 2)]
        pools += [self._said.numbers] * 3 + [self._in_code.numbers] * 2 + [(8, 16, 32, 64, 128)]
        return pick(pick([pool for pool in pools if pool]))

    def _one_number(self, arguments: Arguments) -> Arguments:
        name = self._pick(self._mentioned(arguments))
        return arguments.with_numbers({name: self._number(arguments, arguments.numbers[name])})

    def _equal_numbers(self, arguments: Arguments) -> Arguments:
        """Equal numbers may have to stay so: all of them, or those on one axis."""
        chosen, numbers = self._pick(self._mentioned(arguments)), arguments.numbers
        pool = self._pick([numbers, arguments.sizes or numbers])
        names = [name for name in pool if pool[name] == numbers[chosen]]
        if self._pick.one_in(2):
            names = [name for name in names if name[-3:] == chosen[-3:] or self._pick.one_in(4)]
        return arguments.with_numbers(
            dict.fromkeys(names, self._number(arguments, numbers[chosen]))
        )

    def _mentioned(self, arguments: Arguments) -> list[str]:
        said = [name for name, value in arguments.numbers.items() if value in self._said.numbers]
        return self._pick([list(arguments.numbers), said or list(arguments.numbers)])

    def _free_operand(self, arguments: Arguments) -> str:
        """Returns the name of a tensor that has no type, most often one that the refusal names."""
        names = self._free_operands(arguments)
        said = [name for name in names if name.partition("[")[0] in self._said.words]
        return self._pick(self._pick([names, said or names]))

    def _free_operands(self, arguments: Arguments) -> list[str]:
        leaves = (leaf for leaf in arguments.leaves if isinstance(leaf.value, Operand))
        return [leaf.name for leaf in leaves if not leaf.parameter.type]

    def _shape(self, arguments: Arguments, now: tuple[int, ...]) -> tuple[int, ...]:
        pick = self._pick
        other = pick([operand.shape for operand in arguments.operands.values()] or [(2,)])
        lists = [x for x in arguments.values if isinstance(x, tuple) and x and type(x[0]) is int]
        at, size = pick(range(len(other) + 1)), pick([*other, 2])
        ranks = [x for x in self._said.numbers if 0 <= x <= self.most_rank]
        rank = pick(pick([range(self.most_rank + 1), ranks or range(3)]))
        options = [
            *(other, other, other[at:], other[:at], (size,), (size,), (prod(other),), ()),
            *(other[:at] + other[at + 1 :], (*other[:at], 1, *other[at + 1 :])),
            *(other[:-2] + other[-2:][::-1], (size,) * rank, ((size,) * rank + now)[len(now) :]),
            *((size, *now), (*now, size), now[1:], now[:-1], (1, *now)),
            *[self._said.numbers[at:][: len(now)]] * bool(self._said.numbers),
            *[now[: -len(items)] + items for items in lists[:2]],
        ]
        return tuple(max(size, 0) for size in pick(options))[: self.most_rank]

    def _one_shape(self, arguments: Arguments) -> Arguments:
        name = self._free_operand(arguments)
        shape = self._shape(arguments, arguments.operands[name].shape)
        return arguments.with_operands([name], shape=shape)

    def _many_shapes(self, arguments: Arguments) -> Arguments:
        """Changes the tensors that have one rank alike, and perhaps the lists with them."""
        pick, operands = self._pick, arguments.operands
        now = operands[self._free_operand(arguments)].shape
        names = [x for x in self._free_operands(arguments) if len(operands[x].shape) == len(now)]
        if pick.one_in(2):
            kept = names[pick([0, 0, 1, 2]) :]
            return arguments.with_operands(kept, shape=self._shape(arguments, now))
        at, size = pick([0, len(now), pick(range(len(now) + 1))]), pick([2, 2, 3, 1])
        grows = len(now) < self.most_rank and (not now or not pick.one_in(3))
        for name in names if pick.one_in(2) else self._free_operands(arguments):
            shape = operands[name].shape
            cut = min(at, len(shape) - 1)
            shape = (*shape[:at], size, *shape[at:]) if grows else shape[:cut] + shape[cut + 1 :]
            arguments = arguments.with_operands([name], shape=shape[: self.most_rank])
        for position, value in enumerate(arguments.values) if pick.one_in(2) else ():
            parameter = arguments.parameters[position]
            if parameter.kind == "int" and isinstance(value, tuple) and not parameter.length:
                arguments = arguments.with_value(
                    position, value + value[-1:] if grows else value[1:]
                )
        return arguments

    def _dtype(self) -> str:
        pools = [DTYPES, DTYPES[:4], *[self._said.dtypes] * 2, self._in_code.dtypes]
        return self._pick(self._pick([pool for pool in pools if pool]))

    def _dtypes(self, arguments: Arguments) -> Arguments:
        """Changes one tensor's, or all that are like it, along with any dtype that is passed."""
        name, dtype, operands = self._free_operand(arguments), self._dtype(), arguments.operands
        now, is_alone = operands[name].dtype, self._pick.one_in(2)
        free = self._free_operands(arguments)

        def change(leaf: Leaf) -> Any:
            if leaf.name == name or (
                not is_alone and leaf.name in free and leaf.value.dtype == now
            ):
                return operand_of(dtype, leaf.value.shape)
            is_named = leaf.parameter.kind == "constant" and leaf.value == now
            return dtype if is_named and not is_alone else leaf.value

        return arguments.mapped(change)

    def _elements(self, arguments: Arguments) -> Arguments:
        operand = arguments.operands[name := self._pick(list(arguments.operands))]
        kinds = _OF_INTEGERS if "int" in operand.dtype else _OF_FLOATS
        return arguments.with_operands([name], elements=self._pick(kinds))

    def _layout(self, arguments: Arguments) -> Arguments:
        name = self._pick(list(arguments.operands))
        return arguments.with_operands([name], layout=self._pick(LAYOUTS[:4]))

    def _one_argument(self, arguments: Arguments) -> Arguments:
        """Changes what is no tensor, or else whether a tensor is given, or the length of a list."""
        pick, parameters = self._pick, arguments.parameters
        free = [
            position
            for position, x in enumerate(parameters)
            if x.kind != "pinned" and (x.kind != "tensor" or x.is_optional or x.is_list)
        ]
        if not free:
            return arguments
        said = [position for position in free if parameters[position].name in self._said.words]
        parameter = parameters[position := pick(pick([free, said or free]))]
        now = arguments.values[position]
        if parameter.is_optional and now is not None and pick.one_in(4):
            return arguments.with_value(position, None)
        change = self._list if parameter.is_list else self._item
        return arguments.with_value(position, change(arguments, parameter, now))

    def _list(self, arguments: Arguments, parameter: Parameter, now: Sequence[Any] | None) -> Any:
        pick, items = self._pick, list(now or ())
        shape = pick([operand.shape for operand in arguments.operands.values()] or [(2, 3)])
        lengths = [parameter.length or pick(range(5)), len(items) or 1, len(shape)]
        lengths += [len(x) for x in arguments.values if isinstance(x, tuple)]
        lengths += [x for x in self._said.numbers if 0 <= x <= 6]
        length = pick([parameter.length] * 8 + lengths if parameter.length else lengths)
        item = self._item(arguments, parameter, pick(items) if items else None)
        if parameter.kind == "tensor" and items and not pick.one_in(4):
            item = pick(items)
        if parameter.has_optional_items and pick.one_in(4):
            item = None
        at = pick(range(len(items) + 1))
        options = [[item] * length, [item] * length, [*items[:at], item, *items[at + 1 :]]]
        options += [[*items, item], items[:-1]] * (not parameter.length)
        if parameter.kind == "int":
            axes = pick.random.sample(range(len(shape)), len(shape))
            options += [list(shape), list(shape[-length:]), axes, axes[:length]]
        return tuple(pick(options)[:8])

    def _item(self, arguments: Arguments, parameter: Parameter, now: Any) -> Any:
        pick, kind = self._pick, parameter.kind
        if kind == "tensor" and parameter.type:
            return _first(parameter, (2,), 1, is_named=False, is_given=True)[0]
        if kind == "tensor":
            like = pick(list(arguments.operands.values()) or [Operand("float32", (2,))])
            dtype = self._dtype() if pick.one_in(3) else like.dtype
            return operand_of(dtype, self._shape(arguments, like.shape))
        if kind == "int":
            return pick([0, 1, -1, 2, -2]) if pick.one_in(2) else self._number(arguments, now or 0)
        if kind == "string":
            default = [parameter.value] * isinstance(parameter.value, str)
            pools = [default, self._said.words, self._in_code.words, self._in_code.words]
            pools += [words_for(parameter.name)] * 2
            return pick(pick([pool for pool in pools if pool] or [[""]]))
        if kind == "constant":
            return self._dtype() if "float32" in parameter.options else pick(parameter.options)
        scalars = (*_FLOATS, 0, 1, 2, 3, -1, 2, True)
        return not now if kind == "bool" else pick(_FLOATS if kind == "float" else scalars)
