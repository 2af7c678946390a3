"""From paths to traces: paths that launch alike are merged, and equalities are substituted."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import product
from math import prod
from typing import Any

from ....shapes import Size
from ....shapes.symbolic import nodes
from ....shapes.symbolic.evaluate import evaluate, holds
from ....shapes.symbolic.nodes import TRUE, ZERO, All, Expr, conjuncts, names_in, substitute, symbol
from ....shapes.symbolic.polynomials import exact_quotient, multiply
from ....shapes.symbolic.solver import connected
from ..traces import ELEMENT, Descriptor, Launch, Output, Tensor, Trace, tensors_in
from .arguments import fits_memory
from .calls import fill_of
from .layouts import is_empty
from .paths import LauncherPath, readily_follows

_MOST_COMBINATIONS = 64
_RECORDS = (Descriptor, Launch, Output, Tensor, Trace)


@dataclass(frozen=True)
class Member:
    """A path, with a config for each of its autotuned kernels."""

    path: LauncherPath
    configs: tuple[int, ...]
    facts: tuple[Expr, ...]
    details: tuple[Expr, ...]


@dataclass(frozen=True)
class Merged:
    trace: Trace
    members: Sequence[Member]
    formulas: Mapping[str, Expr]
    """The symbols that were replaced."""
    has_all_configs: bool = True
    """Whether the traces have each combination of configs that can matter to `covered`."""

    def member_at(self, model: Mapping[str, int]) -> tuple[Member, dict[str, int]]:
        """Returns the path that a call takes, and a value for each of its symbols."""
        for member in self.members:
            values = dict.fromkeys(member.path.model, 0) | dict(model)
            values |= {name: evaluate(x, values) for name, x in self.formulas.items()}
            if all(holds(fact, values) for fact in member.facts):
                break
        return member, values


def changed(value: Any, change: Callable[[Expr], Expr]) -> Any:
    """Returns a record with each expression in it changed."""
    if nodes.is_expression(value):
        return change(value)
    if type(value) in _RECORDS and is_dataclass(value):
        parts = {x.name: changed(getattr(value, x.name), change) for x in fields(value)}
        return replace(value, **parts)  # type: ignore[type-var]
    if type(value) is dict:
        return {key: changed(entry, change) for key, entry in value.items()}
    if isinstance(value, tuple):
        entries = [changed(entry, change) for entry in value]
        return value._make(entries) if hasattr(value, "_make") else tuple(entries)
    return value


def _expressions(value: Any) -> list[Expr]:
    found: list[Expr] = []
    changed(value, lambda expression: found.append(expression) or expression)  # type: ignore[func-returns-value]
    return found


def _names(value: Any) -> frozenset[str]:
    return frozenset().union(*map(names_in, _expressions(value)))


def _with_usual_strides(value: Any, usual: Mapping[str, Expr]) -> Any:
    if isinstance(value, Tensor) and value.memory.is_input:
        strides = tuple(substitute(stride, usual) for stride in value.strides)
        return replace(value, strides=strides, offset=substitute(value.offset, usual))
    if isinstance(value, Descriptor):
        return replace(value, base=_with_usual_strides(value.base, usual))
    if isinstance(value, Launch):
        return replace(value, arguments=_with_usual_strides(value.arguments, usual))
    return tuple(_with_usual_strides(x, usual) for x in value) if type(value) is tuple else value


def _choices(path: LauncherPath) -> tuple[list[tuple[int, ...]], bool]:
    """Returns which launch to take at each site. Only `covered` can depend on two at once."""
    counts = [len(site.launches) for site in path.sites]
    wanted = {output.tensor.memory for output in path.outputs}
    tuned = [site.launches[0] for site in path.sites if len(site.launches) > 1]
    touched = [x for launch in tuned for x in {y.memory for y in tensors_in(launch.arguments)}]
    are_independent = all(touched.count(memory) <= 1 for memory in wanted)
    if not are_independent and prod(counts) <= _MOST_COMBINATIONS:
        return list(product(*map(range, counts))), True
    steps = range(max(counts, default=1))
    return [tuple(min(step, count - 1) for count in counts) for step in steps], are_independent


def _member(path: LauncherPath, choice: Sequence[int], used: frozenset[str]) -> Member:
    chosen = list(zip(path.sites, choice, strict=True))
    facts = [*path.inputs.premises, *path.conditions, *(site.facts[at] for site, at in chosen)]
    details = []
    for name, storage in path.contents.items():
        values = storage.initial_values if storage.version else storage.values
        if values is not TRUE:
            is_met = substitute(values, {ELEMENT.name: fill_of(name)})
            shape = tuple(map(Size, path.arguments[name].shape))
            details.append(nodes.Any(is_empty(shape).expression, is_met))
    names = set(used | _names((*facts, *details)))
    for name, (outline, detail) in reversed(path.definitions.items()):
        if name in names:
            names |= names_in(outline) | names_in(detail)
            facts.append(outline)
            details.append(detail)
    configs = tuple(site.configs[at] for site, at in chosen if site.configs is not None)
    return Member(path, configs, _parts(facts), _parts(details))


def _parts(conditions: Iterable[Expr]) -> tuple[Expr, ...]:
    return tuple(dict.fromkeys(part for condition in conditions for part in conjuncts(condition)))


def _typed(value: Any) -> Any:
    """Returns a key in which 1, 1.0 and True differ, as they do to Triton."""
    if isinstance(value, Launch):
        return id(value.kernel), value.grid, value.origins, _typed(value.arguments)
    return tuple(map(_typed, value)) if isinstance(value, tuple) else (type(value), value)


def merge(paths: Iterable[LauncherPath]) -> list[Merged]:
    groups: list[tuple[Any, Trace, list[Member], bool]] = []
    for path in paths:
        choices, is_complete = _choices(path)
        for choice in choices:
            taken = tuple(site.launches[at] for site, at in zip(path.sites, choice, strict=True))
            launches, outputs = _with_usual_strides(taken, path.usual), tuple(path.outputs)
            used = _names((launches, outputs))
            usual = {name: x for name, x in path.usual.items() if name in used}
            powers = frozenset(path.powers & used)
            trace = Trace((), launches, outputs, (), (), usual, powers, dict(path.arguments))
            tensors = [x for x in path.arguments.values() if isinstance(x, Tensor)]
            key, member = (_typed(launches), outputs, usual, tensors), _member(path, choice, used)
            if (group := next((x for x in groups if x[0] == key), None)) is None:
                groups.append((key, trace, [member], is_complete))
            else:
                group[2].append(member)
    return [_merged(*group[1:]) for group in groups]


def _either(lists: Sequence[tuple[Expr, ...]]) -> tuple[tuple[Expr, ...], list[tuple[Expr, ...]]]:
    """Returns what all the lists have, and the rest of each."""
    common = tuple(x for x in lists[0] if all(x in other for other in lists))
    return common, [tuple(x for x in own if x not in common) for own in lists]


def _merged(trace: Trace, members: Sequence[Member], is_complete: bool) -> Merged:
    path = members[0].path
    facts, rests = _either([member.facts for member in members])
    details, finer = _either([member.details for member in members])
    whole = nodes.Any(*(All(*rest, *more) for rest, more in zip(rests, finer, strict=True)))
    used = _names((trace.launches, trace.outputs))
    near = [set(connected((*facts, *rest), used)) for rest in rests]
    rough = nodes.Any(
        *(All(*filter(x.__contains__, rest)) for x, rest in zip(near, rests, strict=True))
    )
    if not readily_follows(rough, facts):
        facts += (rough,)
    limits = [*path.inputs.ranges, *path.limits]
    for tensor in tensors_in(tuple(launch.arguments for launch in trace.launches)):
        shape, steps = (tuple(map(Size, sizes)) for sizes in (tensor.shape, tensor.strides))
        is_plain = tensor.is_dense and _names(tensor.strides) <= _names(tensor.shape)
        limits += fits_memory(shape, steps, tensor.dtype.itemsize, is_plain)
    trace = replace(trace, facts=facts, details=(*details, whole), limits=tuple(limits))
    formulas: dict[str, Expr] = {}
    trace = changed(trace, _cancelled)
    while solved := next(_solutions(trace), None):
        formulas = changed(formulas, lambda x: substitute(x, solved)) | solved
        trace = changed(trace, lambda x: _cancelled(substitute(x, solved)))
    usual = {name: value for name, value in trace.usual.items() if name not in formulas}
    parts = {name: _parts(getattr(trace, name)) for name in ("facts", "details", "limits")}
    return Merged(replace(trace, usual=usual, **parts), members, formulas, is_complete)


def _solutions(trace: Trace) -> Iterator[dict[str, Expr]]:
    """Yields a formula for a symbol. One that is divided exactly becomes a product."""
    facts = [fact for fact in _parts(trace.facts) if isinstance(fact, nodes.Equal)]

    def is_free(side: Expr, other: Expr) -> bool:
        return side.is_Symbol and side.name not in trace.powers | names_in(other)

    for left, right in (fact.args for fact in facts):
        pairs = [(x, y) for x, y in ((right, left), (left, right)) if is_free(x, y)]
        for side, other in sorted(pairs, key=lambda pair: ".stride(" not in pair[0].name):
            yield {side.name: other}
    for left, right in (fact.args for fact in facts):
        if isinstance(left, nodes.Mod) and right is ZERO and is_free(*left.args):
            quotient = nodes.FloorDiv(*left.args)
            if any(x.has(quotient) for x in _expressions((trace.launches, trace.outputs))):
                yield {left.args[0].name: multiply(left.args[1], symbol(f"({quotient})"))}


@nodes.memoised
def _cancelled(expression: Expr) -> Expr:
    """Returns an expression without the divisions that plainly leave no remainder."""
    operands = tuple(map(_cancelled, expression.args))
    quotient = exact_quotient(*operands) if isinstance(expression, nodes.Division) else None
    if quotient is not None:
        return quotient if isinstance(expression, nodes.FloorDiv) else ZERO
    return expression if operands == expression.args else expression.func(*operands)
