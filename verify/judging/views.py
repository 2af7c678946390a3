"""How outputs lie in memory. A compiler plans with what the fake function says of that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .faults import Fault, FaultKind
from .types import Extent, allows


@dataclass(frozen=True)
class View:
    """What is known of an output besides its type. None is a stride that depends on values."""

    strides: tuple[int | None, ...] = ()
    offset: int | None = 0
    owner: int | None = None
    """The position, among the inputs and then the outputs, of the first that has its memory."""
    device: str = "cpu"
    formulas: tuple[str, ...] = ()
    """For each size that depends on values, its formula. It is empty for the other sizes."""
    number: Extent = None
    """The output itself, if it is a plain integer or a bool."""


def judge_views(
    who: str,
    stated: Sequence[View],
    actual: Sequence[View],
    shapes: Sequence[Sequence[int]],
    names: Sequence[str],
) -> Iterator[Fault]:
    """`shapes` are those of the kernel's outputs. `names` are the inputs' and then the outputs'."""
    dynamic: dict[str, int] = {}
    outputs = names[len(names) - len(shapes) :]
    for name, said, given, shape in zip(outputs, stated, actual, shapes, strict=True):
        for symptom, claim, truth in _differences(said, given, shape, names, dynamic):
            problem = f"{who} says {name} {claim}, but the kernel's {truth}"
            fault = Fault(FaultKind.DISAGREES, problem)
            fault.symptom = f"wrong {symptom}"
            yield fault


def _differences(
    said: View, given: View, shape: Sequence[int], names: Sequence[str], dynamic: dict[str, int]
) -> Iterator[tuple[str, str, str]]:
    def owned(view: View) -> str:
        return "is new" if view.owner is None else f"shares the memory of {names[view.owner]}"

    for axis, (formula, size) in enumerate(zip(said.formulas, shape, strict=False)):
        if formula and dynamic.setdefault(formula, size) != size:
            claim = f"has an earlier dynamic size on axis {axis}"
            yield "size", claim, f"has {size} there, and not {dynamic[formula]}"
    if not allows(said.number, given.number):
        yield "number", f"is {said.number}", f"is {given.number}"
    if said.device != given.device:
        yield "device", f"is on {said.device}", f"is on {given.device}"
    if not all(shape):
        return
    strides = zip(said.strides, given.strides, shape, strict=False)
    if said.owner != given.owner:
        yield "aliasing", owned(said), owned(given)
    elif not all(size == 1 or allows(one, other) for one, other, size in strides):
        yield "strides", f"has the strides {[*said.strides]}", f"has {[*given.strides]}"
    elif not allows(said.offset, given.offset):
        yield "offset", f"has the storage offset {said.offset}", f"has {given.offset}"
