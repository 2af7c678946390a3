"""The symbols of one model: those of its inputs, and the fresh ones."""

import keyword
import re
from collections.abc import Iterable
from itertools import count

import onnx

from ....shapes.symbolic.facts import Facts
from ....shapes.symbolic.nodes import AtMost, Expr, symbol
from .values import Gap

_ANONYMOUS = ("", "?", "-1")


class Symbols:
    def __init__(self, declared: Iterable[str]) -> None:
        """`declared` are the inputs' `dim_param`s, which fresh names and aliases must avoid."""
        self.inputs: dict[str, str] = {}
        """Our name for each of the model's: the same, unless that is no identifier."""
        self.sizes: dict[str, Gap] = {}
        """Fresh sizes."""
        self.hidden: dict[str, Gap] = {}
        """Elements of small tensors that are not known. They never appear in a result."""
        self.births: dict[str, int] = {}
        self.position = 0
        """That of the main graph's current node. Fresh names carry it, so `bind` keeps them."""
        self.nonempty = Facts()
        """That no input is empty."""
        self._taken = {"min", "max", *keyword.kwlist}
        self._serials: dict[str, int] = {}
        names = [each for each in dict.fromkeys(declared) if each.strip() not in _ANONYMOUS]
        plain = {each for each in names if each.isidentifier()} - self._taken
        self._taken |= plain
        for name in names:
            self._add_input(name, name if name in plain else self._unused(name))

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
        self.births[name] = len(self.births)
        return symbol(name)

    def hide(self, gap: Gap) -> Expr:
        found = self.fresh("element")
        self.hidden[found.name] = gap
        return found

    def any_since(self, mark: int, names: Iterable[str]) -> bool:
        """Whether one of these was made after `mark`, an earlier `len(births)`."""
        return any(self.births.get(name, -1) >= mark for name in names)

    def _add_input(self, original: str, name: str) -> None:
        self.inputs[original] = name
        self.nonempty.assume(AtMost(1, symbol(name)))

    def _unused(self, wish: str) -> str:
        words = re.findall(r"[A-Za-z0-9_]+", wish.replace("+", " plus ").replace("*", " times "))
        stem = re.sub(r"^(?=\d|$)", "size_", "_".join(words))
        for serial in count(self._serials.get(stem, 0)):
            if (name := f"{stem}_{serial}" if serial else stem) not in self._taken:
                break
        self._serials[stem] = serial + 1
        self._taken.add(name)
        return name
