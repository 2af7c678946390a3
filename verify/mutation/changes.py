"""A mutant as plain data, and how it is put into a live operator and taken out again."""

import ast
import gc
import linecache
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random
from types import CodeType, FunctionType
from typing import Any

from ... import shapes
from ...ops import Integer, Operator
from ...ops.declaration.kinds import Either
from ...ops.declaration.signature import Signature
from ...shapes.limits import MAX_RANK
from ..sources.blame import location, shortened
from .edits import Edit, edits


@dataclass(frozen=True)
class Change:
    file: str
    """The source file; empty for a change of the signature."""
    owner: str
    """For a change of the signature, its operator."""
    serial: int
    text: str
    location: str

    def priority(self, seed: int) -> tuple[float, str]:
        """Returns its place in a seed's random order, which other edits do not move."""
        random = Random(f"{seed} {Path(self.file).name} {self.owner} {self.text}")
        return random.random(), self.location

    def swaps(self, operator: Operator) -> list[tuple[Any, str, Any]]:
        """Returns each object that the change touches, with the attribute and its new value."""
        if not self.file:
            return [(operator, "signature", list(_signatures(operator.signature))[self.serial][1])]
        return source(self.file).swaps(self.serial)


@contextmanager
def swapped(swaps: list[tuple[Any, str, Any]]) -> Iterator[None]:
    before = [(owner, name, getattr(owner, name)) for owner, name, _ in swaps]
    try:
        for swap in swaps:
            setattr(*swap)
        yield
    finally:
        for swap in before:
            setattr(*swap)


class Source:
    """A file of rules and kernels. It is never written: its live functions get other code."""

    def __init__(self, file: str) -> None:
        self.file, self.tree = file, ast.parse("".join(linecache.getlines(file)))
        self.edits: list[Edit] = list(edits(self.tree))
        self._original = self._compiled(self.tree)
        every = (value for value in gc.get_objects() if type(value) is FunctionType)
        self._functions = [function for function in every if function.__code__.co_filename == file]

    def change(self, serial: int) -> Change:
        edit = self.edits[serial]
        return Change(self.file, "", serial, str(edit), f"{shortened(self.file)}:{edit.old.lineno}")

    def swaps(self, serial: int) -> list[tuple[Any, str, Any]]:
        mutated = self._compiled(self.edits[serial].applied_to(self.tree))
        changed = {
            old: mutated[key] for key, old in self._original.items() if mutated.get(key, old) != old
        }
        found = [function for function in self._functions if function.__code__ in changed]
        for function in found:
            function.__globals__["_shapes"] = shapes  # for the functions that an edit brings in
        return [(function, "__code__", changed[function.__code__]) for function in found]

    def _compiled(self, tree: ast.Module) -> dict[tuple[str, int, int], CodeType]:
        found, seen = {}, Counter[tuple[str, int]]()
        waiting = [compile(tree, self.file, "exec", dont_inherit=True)]
        for code in waiting:
            place = code.co_qualname, code.co_firstlineno
            seen[place] += 1
            found[*place, seen[place]] = code
            waiting += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        return found


source = cache(Source)


def signature_changes(operator: Operator) -> list[Change]:
    found = enumerate(_signatures(operator.signature))
    return [Change("", operator.name, at, text, location(operator.rule)) for at, (text, _) in found]


def _signatures(signature: Signature) -> Iterator[tuple[str, Signature]]:
    """The ranks and ranges of a signature are requirements too. Each end moves by one."""
    for position, parameter in enumerate(signature.inputs):
        low, high = parameter.spec.ranks[0], parameter.spec.ranks[-1]
        ends = [(low - 1, high), (low + 1, high)] * (low > 0)
        ends += [(low, high - 1), (low, high + 1)] * (high < MAX_RANK)
        for least, most in (pair for pair in ends if pair[0] <= pair[1]):
            inputs = list(signature.inputs)
            spec = replace(parameter.spec, rank=None, min_rank=least, max_rank=most)
            inputs[position] = replace(parameter, spec=spec)
            end, old, new = ("least", low, least) if least != low else ("greatest", high, most)
            text = f"the {end} rank of `{parameter.name}`, {old} to {new}"
            yield text, replace(signature, inputs=tuple(inputs))
    for name, attribute in signature.attributes.items():
        for end, old, new, kind in _ranges(attribute.kind):
            attributes = {**signature.attributes, name: replace(attribute, kind=kind)}
            yield (
                f"the {end} of `{name}`, {old} to {new}",
                replace(signature, attributes=attributes),
            )


def _ranges(kind: Any) -> Iterator[tuple[str, int, int, Any]]:
    if isinstance(kind, Either):
        for at, member in enumerate(kind.kinds):
            for end, old, new, changed in _ranges(member):
                kinds = (*kind.kinds[:at], changed, *kind.kinds[at + 1 :])
                yield end, old, new, replace(kind, kinds=kinds)
    elif isinstance(kind, Integer):
        for name in ("low", "high"):
            if (limit := getattr(kind, name)) is not None:
                for moved in (limit - 1, limit + 1):
                    yield f"{name} end", limit, moved, replace(kind, **{name: moved})
