"""What an implementation did with a call, and what a trial makes of it."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ...ops import Data
from ...shapes import TensorType
from ...shapes.symbolic.nodes import Expr
from .faults import Fault, FaultKind
from .types import OutputType, show_types
from .views import View


class Symbolic(NamedTuple):
    """What a run on symbolic sizes showed. The symbols are named like `x.shape[0]`."""

    branches: tuple[Expr, ...]
    """The conditions that it went by, in order. Each holds of the call."""
    sizes: tuple[Expr, ...]
    """The formulas of the outputs' sizes."""
    fixed: tuple[Expr, ...]
    """Those that it took as plain numbers."""


@dataclass
class Outcome:
    """Outputs, their types, a refusal or a fault. With none of them, it passed over the call."""

    name: str = "the kernel"
    """Whose it is, as the subject of a sentence."""
    outputs: list[Data] | None = None
    inferred: Sequence[OutputType] | None = None
    refusal: str | None = None
    fault: Fault | None = None
    mutated: Mapping[str, Data] = field(default_factory=dict)
    """The inputs that are declared as mutated, after the call."""
    poison: int | None = None
    """The byte that its outputs were filled with beforehand."""
    requirement: str | None = None
    """The template of the requirement, or of the run-time guard, that refused."""
    guards: tuple[str, ...] = ()
    """The templates of the run-time guards that held."""
    is_accident: bool = False
    """Whether the refusal is an exception that no author means as one, such as a NameError."""
    shortage: str = ""
    """What it lacked, if it had to pass over the call: memory, or a sandbox that works."""
    excuse: str = ""
    """Why it passed over the call, if a pass should say so."""
    setting: str = ""
    """How the run was set up, as the start of a sentence, if it might have been otherwise."""
    is_conclusive: bool = False
    """Whether each access was watched, so that a run on other memory could show nothing more."""
    seconds: float = 0.0
    views: Sequence[View] | None = None
    inputs: Sequence[str] = ()
    """The names of the inputs, if it has `views`, which refer to them by position."""
    is_random: bool = False
    symbolic: Symbolic | None = None

    @cached_property
    def types(self) -> Sequence[OutputType] | None:
        return self.inferred if self.outputs is None else list(map(type_of, self.outputs))

    @property
    def results(self) -> dict[str, Data]:
        """The outputs, and then the mutated inputs, by name."""
        names = output_names(len(outputs := self.outputs or []), self.mutated)
        return {**dict(zip(names, outputs, strict=True)), **self.mutated}

    @property
    def accepts(self) -> bool:
        return self.outputs is not None or self.inferred is not None

    @property
    def is_silent(self) -> bool:
        return not self.accepts and self.refusal is None and self.fault is None

    def __str__(self) -> str:
        if self.outputs is not None:
            after = (f"{name} becomes {_shown(array)}" for name, array in self.mutated.items())
            return ", ".join([*map(_shown, self.outputs), *after])
        if self.inferred is not None:
            return show_types(self.inferred)
        if self.refusal is not None:
            return f"refuses: {self.refusal}"
        if self.fault is None:
            return self.shortage or "passes over this call"
        return self.fault.problem if self.fault.kind == FaultKind.ERROR else self.fault.kind


@dataclass
class Verdict:
    validity: Literal["valid", "invalid", "discarded"] = "discarded"
    fault: Fault | None = None
    discarded: str = ""
    """Why it was, in words that hold nothing of the call, so that they can be counted."""
    doubt: str = ""
    """Why the check cannot pass, though no fault was shown. One such case makes it unknown."""
    is_empty: bool = False
    held: list[str] = field(default_factory=list)
    failed: str | None = None
    """The template of the requirement that refused the call."""
    rule: str | None = None
    """What the rule said, in words."""
    types: Sequence[OutputType] | None = None
    """The rule's, if it accepts the call."""
    fits_by_shapes: bool = False
    """Whether the rule accepts the call when it does not know the values."""
    kernel: Outcome | None = None
    reference: Outcome | None = None
    layouts: list[str] = field(default_factory=list)
    """Those that the kernel was given its inputs in, besides dense."""
    strided: Mapping[str, str] = field(default_factory=dict)
    """If the fault came only then, the layout of each input that was not dense, by name."""
    left_out: str = ""
    """What a pass must say that it did not try, such as a size that an argument cannot hold."""
    seconds: float = 0.0
    """The CPU time of all the runs that returned."""

    @property
    def wanted(self) -> list[Data] | None:
        return None if self.reference is None else self.reference.outputs


def output_names(count: int, inputs: Container[str] = ()) -> list[str]:
    """As in a trace, the outputs make way for an input that is called `out`."""
    name = "out"
    while name in inputs:
        name += "_"
    return [name] if count == 1 else [f"{name}[{position}]" for position in range(count)]


def type_of(array: Data) -> OutputType:
    return list(array.shape), _name_of(array.dtype)


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works a name out each time that it is asked, which is slower than most kernels."""
    return "string" if dtype.kind in "OTU" else dtype.name


def show_type(stated: TensorType) -> str:
    # SymPy takes long to print a number.
    return f"{stated.dtype.name}{[size.p if size.is_Integer else size for size in stated.shape]}"


def _shown(array: Data) -> str:
    elements = ", ".join(map(str, array.flat[:12])) + ", ..." * (array.size > 12)
    return show_types([type_of(array)]) + f" = [{elements}]" * (array.size > 0)
