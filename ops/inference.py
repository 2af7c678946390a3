"""Shape inference: an operator's rule, on numbers or symbols."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from ..shapes import Requirement, ShapeError, Size, TensorType, Unknown, all_of, require
from ..shapes.rules.recording import Recording
from ..shapes.symbolic import nodes
from ..shapes.symbolic.convert import as_expression
from ..shapes.symbolic.facts import Facts
from ..shapes.symbolic.nodes import Expr, names_in, substitute
from .arguments import as_tensors
from .declaration.operator import Operator, as_outputs
from .declaration.tensor import Tensor, type_of
from .registry import get


@dataclass(frozen=True)
class Inference:
    outputs: tuple[TensorType, ...]
    requires: tuple[Requirement, ...]
    """The conditions on the symbols that are still open."""
    unknowns: tuple[Unknown, ...] = ()
    """The fresh symbols that stand for sizes which depend on tensor values."""
    sizes: frozenset[str] = frozenset()
    """The symbols that are sizes of inputs, and so >= 0. One from an attribute has any sign."""

    def bind(self, values: Mapping[Any, Any]) -> "Inference":
        """Returns the same with numbers for some symbols.

        Raises ShapeError if a condition fails.
        """
        parts = [size for output in self.outputs for size in output.shape]
        parts += [requirement.condition for requirement in self.requires]
        parts += [end for unknown in self.unknowns for end in unknown.conditions]
        used = self.sizes.union(*map(names_in, parts))
        known = {
            str(key): as_expression(value) for key, value in values.items() if str(key) in used
        }
        signs = [
            Requirement(
                nodes.AtMost(0, known[name]), "the size {name} must be >= 0", {"name": name}
            )
            for name in sorted(self.sizes & known.keys())
        ]
        ranges = [
            Requirement(
                nodes.All(*unknown.conditions), "{range} must hold", {"range": str(unknown)}
            )
            for unknown in self.unknowns
            if unknown.symbol.name in known
        ]
        fill = partial(substitute, values=known)
        new_sizes = (names_in(value) for value in known.values() if value.is_Symbol)
        return Inference(
            tuple(output.map(fill) for output in self.outputs),
            (*signs, *(requirement.substitute(known) for requirement in (*self.requires, *ranges))),
            tuple(
                unknown.map(fill) for unknown in self.unknowns if unknown.symbol.name not in known
            ),
            (self.sizes - known.keys()).union(*new_sizes),
        ).simplified()

    def simplified(self) -> "Inference":
        """Simplifies each requirement by those before it, and the outputs by them all."""
        facts, still_open = (
            Facts(self.sizes | {unknown.symbol.name for unknown in self.unknowns}),
            [],
        )
        for requirement in self.requires:
            condition = facts.assume(requirement.condition)
            if condition is nodes.FALSE:
                raise requirement.refusal()
            still_open += [
                replace(requirement, condition=part) for part in nodes.conjuncts(condition)
            ]
        outputs = tuple(output.map(facts.simplify) for output in self.outputs)
        unknowns = tuple(unknown.map(facts.simplify) for unknown in self.unknowns)
        return Inference(outputs, tuple(still_open), unknowns, self.sizes)


def infer(operator: str | Operator, /, *inputs: Any, **attrs: Any) -> Inference:
    """Returns the types of an operator's outputs, and what they require of the symbols.

    An input is a type string, a `TensorType`, or an array, whose values are then known.
    """
    found = get(operator)
    try:
        # An earlier result may be among the arguments, with anonymous sizes of its own.
        written = str([attrs, *(given for given in inputs if isinstance(given, str | TensorType))])
        anonymous = (name for serial in count() if (name := f"_dim{serial}") not in written)
        tensors = as_tensors(found.signature, inputs, anonymous)
        stated = apply_rule(found, tensors, found.signature.parse(attrs))
    except ShapeError as error:
        raise error.within(found.name) from None
    named = tuple(replace(requirement, origin=found.name) for requirement in stated.requires)
    return replace(stated, requires=named).simplified()


def apply_rule(
    operator: Operator,
    arguments: Iterable[Tensor | None],
    attrs: Mapping[str, Any],
    recording: Recording | None = None,
) -> Inference:
    """Returns what the rule states for parsed attributes, not yet simplified."""
    arguments = list(arguments)
    tensors = filter(None, arguments)
    given = [
        size.value for tensor in tensors for size in tensor.shape if not isinstance(size.value, int)
    ]
    sizes = frozenset().union(*map(names_in, given))
    recording = recording or Recording(oracle=partial(_truth, sizes))
    numbers = operator.signature.numbers(attrs)
    symbolic = filter(nodes.is_expression, (*given, *numbers.values()))
    recording.taken.update(*map(names_in, symbolic))
    for size in dict.fromkeys(given):
        _require_defined(size, recording)
    with recording.active():
        result, _ = operator.apply(arguments, attrs)
        for name, codes in operator.signature.codes(attrs).items():
            message = f"{name} is symbolic, so it cannot be a special value such as {codes[0]}"
            require(all_of(Size(numbers[name]) != code for code in codes), message)
    outputs = tuple(map(type_of, as_outputs(result)))
    return Inference(outputs, tuple(recording.requirements), tuple(recording.unknowns), sizes)


def _truth(sizes: frozenset[str], condition: Expr) -> bool | None:
    """That of a condition which no value of the sizes changes, such as `2*N == 1`."""
    return {nodes.TRUE: True, nodes.FALSE: False}.get(Facts(sizes).simplify(condition))


def _require_defined(size: Expr, recording: Recording) -> None:
    """A formula given as a size must be one: `H - 2` needs `H >= 2`."""
    if not size.is_Symbol:
        for division, reached in nodes.divisions(size):
            nonzero = nodes.Any(nodes.negate(reached), nodes.Unequal(division.args[1], 0))
            message = "the size {size} must not divide by 0"
            recording.requirements.append(Requirement(nonzero, message, {"size": str(size)}))
        message = "the size {size} must be >= 0"
        recording.requirements.append(Requirement(nodes.AtMost(0, size), message, {"size": size}))
