"""An operator's signature, read from the annotations of its rule.

It gives ranks, dtypes and attribute ranges once. The argument checks, the prover's cases, the
fuzzer's strategies and the reference page all come from it.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import combinations
from types import CodeType, NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

from ...codegen import Value
from ...shapes import DType, ShapeError, Size, require
from ...shapes.dtypes import ANY, RUNNABLE, DTypes, dtype_names, is_among
from ...shapes.limits import MAX_RANK
from ...shapes.rules.recording import note_accepted, note_dtype
from ...shapes.symbolic.nodes import is_expression, memoised
from .kinds import Change, Either, Kind, Site
from .numeric import Integer, Integers, Real
from .sampled import ListOf, Text
from .structural import FLAG, Choice, DTypeOf
from .tensor import FromInput, Input, Tensor

Item = TypeVar("Item")
REQUIRED = inspect.Parameter.empty
_PLAIN_KINDS: dict[Any, Kind] = {
    bool: FLAG,
    int: Integer(),
    Size: Integer(),
    float: Real(),
    Value: Real(),
    DType: DTypeOf(),
    np.dtype: DTypeOf(),
    str: Text(),
}


@dataclass(frozen=True)
class Parameter:
    """A tensor parameter. Those of a variadic one share a dtype, unless they are positions."""

    name: str
    spec: Input
    arity: Literal["one", "optional", "variadic"] = "one"
    has_default: bool = False
    """Whether it may be left out at the end of a call, and not only be given as None."""


@dataclass(frozen=True)
class Slot:
    """One input of a call. One that is None has no slot."""

    name: str
    spec: Input
    leader: int
    """The position, among the slots, of the input that sets its dtype: its own, if it is free."""


Absent = tuple[int, ...]
"""The positions of the arguments that are None. One left out at the end is not among them."""


class Arity(NamedTuple):
    """Which inputs a call gives."""

    tensors: int
    absent: Absent = ()


@dataclass(frozen=True)
class Attribute:
    kind: Kind
    default: Any = REQUIRED
    source: FromInput | None = None


@dataclass(frozen=True, eq=False)
class Signature:
    inputs: tuple[Parameter, ...]
    attributes: Mapping[str, Attribute]

    @classmethod
    def of(cls, rule: Callable[..., Any]) -> "Signature":
        """Positional parameters are tensors, and keyword-only ones are attributes."""
        hints = get_type_hints(rule, include_extras=True)
        inputs, attributes = [], {}
        for name, parameter in inspect.signature(rule).parameters.items():
            if parameter.kind is parameter.KEYWORD_ONLY:
                kind, default = _kind(name, hints.get(name)), parameter.default
                sources = (_annotation(x, FromInput) for x in _members(hints[name]))
                attributes[name] = Attribute(
                    _with_words(kind, rule, default),
                    default if default is REQUIRED else kind.parse(default),
                    next(filter(None, sources), None),
                )
            elif parameter.kind is parameter.VAR_KEYWORD:
                raise TypeError(f"a rule cannot take **{name}: declare each attribute")
            elif parameter.kind is parameter.VAR_POSITIONAL:
                inputs.append(Parameter(name, _input(name, hints.get(name, Tensor)), "variadic"))
            else:
                hint, has_default = hints.get(name, Tensor), parameter.default is None
                is_optional = has_default or NoneType in _members(_without_metadata(hint))
                arity: Literal["optional", "one"] = "optional" if is_optional else "one"
                inputs.append(Parameter(name, _input(name, hint), arity, has_default))
        for position, tensor in enumerate(inputs):
            if tensor.spec.like not in (None, *(earlier.name for earlier in inputs[:position])):
                problem = f"{tensor.name} is like {tensor.spec.like!r}, which is no earlier input"
                raise TypeError(problem)
            if tensor.spec.indexes and tensor.spec.indexes[0] not in (x.name for x in inputs):
                raise TypeError(
                    f"{tensor.name} indexes {tensor.spec.indexes[0]!r}, which is no input"
                )
            for earlier in inputs[:position]:
                if earlier.name == tensor.spec.like and tensor.spec.dtypes == ANY:
                    # It takes bfloat16 and the like wherever the input that it follows does.
                    dtypes = tuple(dict.fromkeys(ANY + earlier.spec.dtypes))
                    inputs[position] = replace(tensor, spec=replace(tensor.spec, dtypes=dtypes))
        return cls(tuple(inputs), attributes)

    @property
    def is_variadic(self) -> bool:
        return any(parameter.arity == "variadic" for parameter in self.inputs)

    @memoised
    def arities(self, most_variadic: int) -> Sequence[Arity]:
        """Returns every way to give the inputs, those with the fewest tensors first."""
        optional = [at for at, tensor in enumerate(self.inputs) if tensor.arity == "optional"]
        found = []
        for extra in range(most_variadic if self.is_variadic else 1):
            for count in range(len(optional) + 1):
                for absent in combinations(optional, count):
                    given = [None if at in absent else at for at in range(len(self.inputs) + extra)]
                    tensors, written = self.present(given)
                    found.append(Arity(len(tensors), written))
        return sorted(found)

    def present(self, arguments: Sequence[Item | None]) -> tuple[list[Item], Absent]:
        """Returns the arguments that are not None, and the positions of the others."""
        present = [argument for argument in arguments if argument is not None]
        if len(present) == len(arguments):
            return present, ()
        given = list(arguments)
        least = sum(not parameter.has_default for parameter in self.inputs)
        while len(given) > least and given[-1] is None:
            given.pop()
        return present, tuple(at for at, argument in enumerate(given) if argument is None)

    @memoised
    def slots(self, count: int, absent: Absent = ()) -> Sequence[Slot]:
        """Returns the slots of a call with `count` tensors."""
        total, needed = count + len(absent), [not tensor.has_default for tensor in self.inputs]
        if any(needed[total:]) or (total > len(self.inputs) and not self.is_variadic):
            wanted = ", ".join(x.name + "..." * (x.arity == "variadic") for x in self.inputs)
            raise ShapeError(f"the inputs are ({wanted}), but {total} were given")
        slots: list[Slot] = []
        leaders: dict[str, int] = {}
        for position in range(total):
            declared = min(position, len(self.inputs) - 1)
            parameter = self.inputs[declared]
            suffix = f"[{position - declared}]" if parameter.arity == "variadic" else ""
            name, spec = parameter.name + suffix, parameter.spec
            if position in absent:
                if parameter.arity != "optional":
                    raise ShapeError(f"the input {name} is required, but it is None")
                continue
            group = spec.like or (name if spec.positions else parameter.name)
            leaders[parameter.name] = leader = leaders.setdefault(group, len(slots))
            slots.append(Slot(name, spec, leader))
        return tuple(slots)

    @memoised
    def settling_order(self) -> list[str]:
        """Returns the attributes, each after those on which it may depend."""
        return sorted(self.attributes, key=lambda name: not self.attributes[name].kind.comes_first)

    def parse(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Returns every attribute in its plain form, with the defaults filled in."""
        for name in sorted(given.keys() - self.attributes.keys()):
            raise ShapeError(f"unknown attribute {name!r}{suggestion(name, self.attributes)}")
        parsed = {}
        for name, attribute in self.attributes.items():
            if name not in given and attribute.default is REQUIRED:
                raise ShapeError(f"the attribute {name!r} is required")
            try:
                parsed[name] = (
                    attribute.kind.parse(given[name]) if name in given else attribute.default
                )
            except ShapeError as error:
                raise error.within(name) from None
        return parsed

    def map_numbers(self, attrs: Mapping[str, Any], change: Change) -> dict[str, Any]:
        """Returns parsed attributes with `change(name, number)` for each of their numbers."""
        return {
            name: attribute.kind.map_numbers(attrs[name], name, change)
            for name, attribute in self.attributes.items()
        }

    def numbers(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the numbers in parsed attributes, by name."""
        found: dict[str, Any] = {}
        self.map_numbers(attrs, found.setdefault)
        return found

    def codes(self, attrs: Mapping[str, Any]) -> dict[str, Sequence[int]]:
        """Returns, for each symbol among the attributes, the values that are other structures."""
        found: dict[str, Sequence[int]] = {}
        for name, codes in self._codes().items():
            numbers: dict[str, Any] = {}
            self.attributes[name].kind.map_numbers(attrs[name], name, numbers.setdefault)
            found |= {key: codes for key, number in numbers.items() if is_expression(number)}
        return found

    @memoised
    def _codes(self) -> dict[str, Sequence[int]]:
        found = {name: list(_codes(attribute.kind)) for name, attribute in self.attributes.items()}
        return {name: codes for name, codes in found.items() if codes}

    def resolve(self, site: Site) -> dict[str, Any]:
        """State the requirements on the attributes. Returns them as the rule sees them."""
        kinds = ((name, self.attributes[name].kind) for name in self.settling_order())
        return {name: kind.resolve(site.attrs[name], name, site) for name, kind in kinds}

    def describe(self) -> list[tuple[str, str]]:
        """Returns each input and attribute, with what it may be."""
        rows = [(parameter.name, _describe_input(parameter)) for parameter in self.inputs]
        for name, attribute in self.attributes.items():
            default = attribute.default
            shown = "" if default is REQUIRED else f", default {plain(default)!r}"
            rows.append((name, attribute.kind.describe() + shown))
        return rows


def with_absent(present: Iterable[Item], absent: Absent) -> list[Item | None]:
    """Returns the arguments of a call, from one entry for each of its slots."""
    arguments: list[Item | None] = list(present)
    for position in absent:
        arguments.insert(position, None)
    return arguments


def check_dtypes(slots: Sequence[Slot], dtypes: Sequence[DType]) -> None:
    """A refusal counts as reading them, so that the prover goes on to other dtypes."""
    for position, (slot, dtype) in enumerate(zip(slots, dtypes, strict=True)):
        note_accepted(dtype, slot.spec.dtypes if slot.leader == position else ())
        if not is_among(dtype, slot.spec.dtypes):
            allowed = dtype_names(slot.spec.dtypes)
            raise ShapeError(f"{slot.name} must be one of {allowed}, not {note_dtype(dtype)}")
        if dtype != dtypes[slot.leader]:
            wanted = f"{slots[slot.leader].name}, {note_dtype(dtypes[slot.leader])}"
            raise ShapeError(
                f"{slot.name} must have the dtype of {wanted}, not {note_dtype(dtype)}"
            )


def site_of(
    slots: Sequence[Slot], ranks: Sequence[int], attrs: Mapping[str, Any], hidden: bool = False
) -> Site:
    """State the requirements on the inputs' ranks. Returns what attributes may depend on."""
    for slot, rank in zip(slots, ranks, strict=True):
        if not slot.spec.takes_any_rank:
            name = slot.name.partition("[")[0]
            message = f"{name} must have rank {_describe_ranks(slot.spec)}, not {{rank}}"
            require(rank in slot.spec.ranks, message, rank=rank)
    named = {slot.name: rank for slot, rank in zip(slots, ranks, strict=True)}
    return Site(named, attrs, hidden=hidden)


def plain(value: Any) -> Any:
    """Returns a parsed attribute as users write it."""
    return list(value) if isinstance(value, tuple) else value


def suggestion(name: str, known: Iterable[str]) -> str:
    """Returns the end of a message about a name that is not known."""
    options = sorted(known)
    if nearest := get_close_matches(name.lower(), options, n=1):
        return f"; did you mean {nearest[0]!r}?"
    return f"; there are {', '.join(options)}" if 0 < len(options) <= 12 else ""


def _members(hint: Any) -> list[Any]:
    return list(get_args(hint)) if get_origin(hint) in (Union, UnionType) else [hint]


def _without_metadata(hint: Any) -> Any:
    return hint.__origin__ if get_origin(hint) is Annotated else hint


def _annotation(hint: Any, wanted: type[Item]) -> Item | None:
    metadata = hint.__metadata__ if get_origin(hint) is Annotated else ()
    return next((entry for entry in reversed(metadata) if isinstance(entry, wanted)), None)


def _input(name: str, hint: Any) -> Input:
    hint, *others = (member for member in _members(hint) if member is not NoneType)
    if others:
        raise TypeError(f"{name} is a union of tensors: give one Input that takes them all")
    if spec := _annotation(hint, Input):
        return spec
    if Tensor not in _members(_without_metadata(hint)):
        raise TypeError(f"{name} is no Tensor, so it is an attribute: put a * before it")
    return Input()


def _kind(name: str, hint: Any) -> Kind:
    declared, members = _annotation(hint, Kind), _members(_without_metadata(hint))
    if declared and len(members) == 1:
        return declared
    if len(members) > 1:
        # In `Annotated[Size | None, Integer(low=1)]`, the kind is that of the number alone.
        kinds = (
            _kind(name, member)
            if declared is None or member is bool or get_origin(member) is Literal
            else declared
            for member in members
            if member is not NoneType
        )
        return _union(kinds, optional=NoneType in members)
    hint = members[0]
    if (origin := get_origin(hint)) is Literal:
        options = tuple(option for option in get_args(hint) if option is not None)
        return _union([Choice(options)], None in get_args(hint))
    if origin in (list, tuple, Sequence) and get_args(hint)[0] in (int, Size):
        return Integers()
    if origin in (list, tuple, Sequence) and get_args(hint)[0] in (float, str):
        return ListOf(get_args(hint)[0])
    if (origin or hint) not in _PLAIN_KINDS:
        raise TypeError(f"the attribute {name} needs an annotation such as int, list[int] or Axis")
    return _PLAIN_KINDS[origin or hint]


def _with_words(kind: Kind, rule: Callable[..., Any], default: Any) -> Kind:
    """A plain `str` is sampled with the words in its rule, since those select the branches."""
    if isinstance(kind, Either):
        return replace(kind, kinds=tuple(_with_words(x, rule, default) for x in kind.kinds))
    if kind is not _PLAIN_KINDS[str]:
        return kind
    return Text(sorted({*Text().examples, *_words((default, getattr(rule, "__code__", None)))}))


def _words(constant: Any) -> Iterator[str]:
    if isinstance(constant, tuple | frozenset | CodeType):
        for inner in constant.co_consts if isinstance(constant, CodeType) else constant:
            yield from _words(inner)
    elif isinstance(constant, str) and " " not in constant:
        yield constant


def _union(kinds: Iterable[Kind], optional: bool) -> Kind:
    members: list[Kind] = []
    for kind in kinds:
        members += [member for member in kind.members if member not in members]
        optional |= isinstance(kind, Either) and kind.optional
    return Either(tuple(members), optional) if optional or len(members) > 1 else members[0]


def _codes(kind: Kind) -> Iterator[int]:
    for member in kind.members:
        if isinstance(member, Integer):
            yield from member.codes
        elif isinstance(member, Choice):
            plain = (option for option in member.options if type(option) is int)
            yield from (option for option in plain if kind.member(option) is member)


def _describe_ranks(spec: Input) -> str:
    low, high = spec.ranks[0], spec.ranks[-1]
    return f"{low}" if low == high else f">= {low}" if high == MAX_RANK else f"{low} to {high}"


def _describe_dtypes(dtypes: DTypes) -> str:
    return "any dtype" if dtypes in (ANY, RUNNABLE) else dtype_names(dtypes)


def _describe_input(parameter: Parameter) -> str:
    spec = parameter.spec
    noun = {"one": "tensor", "optional": "optional tensor", "variadic": "one or more tensors"}
    dtypes = f"the dtype of {spec.like}" if spec.like else _describe_dtypes(spec.dtypes)
    ranks = "" if spec.takes_any_rank else f" of rank {_describe_ranks(spec)}"
    return f"{noun[parameter.arity]}{ranks}: {dtypes}"
