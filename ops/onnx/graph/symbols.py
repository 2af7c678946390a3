"""The symbols of one model: those of its inputs, and the fresh ones."""

import keyword
import re
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import count, islice
from typing import Any

import onnx

from ....shapes.symbolic.bounds import Interval
from ....shapes.symbolic.facts import Facts
from ....shapes.symbolic.nodes import Expr, symbol
from .values import Gap, ValueInfo, names_of

ANONYMOUS = ("", "?", "-1")
_GRAVITY = {"values": 1, "inexpressible": 2}


class Symbols:
    def __init__(self, declared: Iterable[str]) -> None:
        """`declared` are the inputs' `dim_param`s, which fresh names and aliases must avoid."""
        self.inputs: dict[str, str] = {}
        """Our name for each of the model's: the same, unless that is no identifier."""
        self.sizes: dict[str, Gap] = {}
        """Fresh sizes."""
        self.opaque: dict[str, Gap] = {}
        """Elements of small tensors that are not known. They never appear in a result."""
        self.formulas: dict[str, Expr] = {}
        """What some fresh sizes stand for: a formula that is too long, or has opaque elements."""
        self.settled: dict[Any, Sequence[ValueInfo]] = {}
        """The outputs of nodes whose fresh symbols the input sizes settle, to be used again."""
        self.position = 0
        """That of the main graph's current node. Fresh names carry it, so `bind` keeps them."""
        self.nonempty = Facts()
        """That no input is empty."""
        self._taken = {"min", "max", *keyword.kwlist}
        self._marks: dict[str, int] = {}
        self._serials: dict[str, int] = {}
        names = [name for name in dict.fromkeys(declared) if name.strip() not in ANONYMOUS]
        plain = set(filter(str.isidentifier, names)) - self._taken
        self._taken |= plain
        for name in names:
            self._add_input(name, name if name in plain else self._unused(name))

    def copy(self) -> "Symbols":
        """Returns one from which another model can go on, without changing this one."""
        other = Symbols(())
        vars(other).update({name: copy(part) for name, part in vars(self).items()})
        other.nonempty = self.nonempty.copy()
        return other

    def of_input(self, tensor: str, axis: int, dim: onnx.TensorShapeProto.Dimension) -> int | Expr:
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            return dim.dim_value
        if dim.dim_param in self.inputs:
            return symbol(self.inputs[dim.dim_param])
        name = self._unused(f"{tensor}_dim{axis}")
        self._add_input(name, name)
        return symbol(name)

    def fresh(self, hint: str) -> Expr:
        name = self._unused(f"{hint}_{self.position}")
        self._marks[name] = len(self._marks)
        return symbol(name)

    def opaque_element(self, gap: Gap) -> Expr:
        found = self.fresh("element")
        self.opaque[found.name] = gap
        return found

    @property
    def mark(self) -> int:
        """The number of fresh symbols so far."""
        return len(self._marks)

    def has_fresh(self, scalars: Iterable[Any], since: int = 0) -> bool:
        """Returns whether these use a fresh symbol that was made after the mark `since`."""
        return any(self._marks.get(name, -1) >= since for x in scalars for name in names_of(x))

    def since(self, mark: int) -> list[Expr]:
        """Returns the fresh symbols that were made after a mark."""
        return list(map(symbol, islice(reversed(self._marks), self.mark - mark)))

    def gap_in(self, scalars: Iterable[Any], node: str) -> Gap:
        """Returns why what a node makes of these is not known: the gravest of their causes."""
        names = sorted({name for scalar in scalars for name in names_of(scalar)})
        gaps = filter(None, (self.opaque.get(name) or self.sizes.get(name) for name in names))
        found = min(gaps, key=lambda gap: _GRAVITY.get(gap.cause, 0), default=None)
        if found is None:
            return Gap("inexpressible", node)
        return Gap(found.cause, node if found.cause == "values" else found.node)

    def _add_input(self, original: str, name: str) -> None:
        self.inputs[original] = name
        self.nonempty.bounds.restrict(symbol(name), Interval(1))

    def _unused(self, wish: str) -> str:
        words = re.findall(r"[A-Za-z0-9_]+", wish.replace("+", " plus ").replace("*", " times "))
        stem = re.sub(r"^(?=\d|$)", "size_", "_".join(words))
        for serial in count(self._serials.get(stem, 0)):
            if (name := f"{stem}_{serial}" if serial else stem) not in self._taken:
                break
        self._serials[stem] = serial + 1
        self._taken.add(name)
        return name
