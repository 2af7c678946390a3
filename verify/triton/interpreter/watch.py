"""What one call of a launcher did, and which obligations it broke."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Literal, NoReturn

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from ....reports.layouts import NOT_A_NUMBER
from ....reports.records import Marked
from ...judging.faults import TooLargeError
from ...sources.blame import shortened
from .accesses import Access, Launch, Line, ProgramId
from .allocations import Allocations
from .excerpts import Excerpt
from .regions import Region

_VERBS = {"load": "loads", "store": "stores to", "atomic": "atomically updates"}
_MOST_MARKED = 200


@dataclass(frozen=True)
class Violation:
    obligation: str
    problem: str
    """A sentence that ends with its place, if it has one."""
    kernel: str = ""
    programs: tuple[ProgramId, ...] = ()
    filename: str = ""
    line: int = 0
    marked: Marked | None = None
    launch: int | None = None


class Watch:
    """With no steps at all, launches are noted and no kernel runs."""

    def __init__(
        self, most_steps: int = 3000, excerpt: Excerpt | None = None, poison: int = NOT_A_NUMBER
    ) -> None:
        self.excerpt, self.allocations = excerpt, Allocations(excerpt is not None, poison)
        self.runs_kernels, self.is_hasty = most_steps > 0, False
        """A hasty one gives up a launch whose first program shows that it will be too long."""
        self.launches: list[Launch] = []
        self.violations: list[Violation] = []
        """The first of each obligation."""
        self.obstacle = ""
        """Why the call could not be run to its end. It is no fault of the kernel's."""
        self.steps_left = most_steps
        self.choices: list[str] = []
        """What each autotuner that had a choice was made to choose."""

    def spend(self, steps: int = 1) -> None:
        """A program, an iteration and an access are a step each. Unlike a time, they repeat."""
        self.expect(steps)
        self.steps_left -= steps

    def expect(self, steps: int) -> None:
        if steps > self.steps_left:
            self.give_up("the call is too long for Triton's interpreter")

    def give_up(self, cause: str) -> NoReturn:
        self.obstacle = self.obstacle or cause
        raise TooLargeError(cause)

    @property
    def setting(self) -> str:
        """The start of a sentence about a fault."""
        choices = " and ".join(dict.fromkeys(self.choices))
        return choices and f"when autotuned to {choices}, "

    def violation_of(self, obligation: str) -> Violation | None:
        return next((x for x in self.violations if x.obligation == obligation), None)

    def has_stored_to(self, tensor: Any) -> bool:
        """Whether a kernel changed the tensor, or another view of its memory."""
        key = tensor.untyped_storage()._cdata
        return any(
            access.kind != "load" and access.region.key == key and access.inside.size > 0
            for launch in self.launches
            for access in launch.accesses
        )

    def check_returned(self, result: Any) -> None:
        for number, tensor in enumerate(_tensors_in(result)):
            unwritten = self.allocations.unwritten(tensor)
            if unwritten is None or not unwritten.any():
                continue
            key, name = tensor.untyped_storage()._cdata, f"output {number}"
            if key in self.allocations.sources:
                key, unwritten = self.allocations.sources[key]
                name = f"a tensor that {name} is computed from"
            count, shape = int(unwritten.sum()), list(unwritten.shape)
            positions = np.argwhere(unwritten)[:_MOST_MARKED].tolist()
            problem = f"nothing writes element {positions[0]} of {name}, of shape {shape}"
            others = f", nor {count - 1} more" * (count > 1)
            marked = Marked(name, shape, "unwritten", positions)
            self._add(Violation("covered", problem + others, *self._writer(key), marked))

    def check_collisions(self) -> None:
        if (found := self.launches[-1].collision()) is None:
            return
        store, other, offset = found
        element, marked = _element(store.region, offset, "shared")
        where = f" at {place_of(*other.line)}" * (other.line != store.line)
        does = "loads" if other.kind == "load" else "also stores to"
        action = f"stores to {element}, which program {other.program} {does}{where}"
        self._blame("disjoint-writes", action, store.line, (store.program, other.program), marked)

    def note_outside(self, access: Access, offset: int, cause: str) -> None:
        region = access.region
        element, marked = _element(region, offset, "out of range")
        is_dense = region.is_empty or region.span == np.prod(region.shape, dtype=object)
        is_plain = is_dense and region.position(offset) is not None
        strides = "" if is_plain else f" with strides {region.strides}"
        side = "in a gap of" if 0 <= offset < region.span else "outside"
        action = f"{_VERBS[access.kind]} {element}, {side} its shape {region.shape}{strides}"
        because = cause and f", since {cause}"
        self._blame("in-bounds", action + because, access.line, (access.program,), marked)

    def note_wrap(self, program: ProgramId, line: Line, wrap: str, use: str) -> None:
        self._blame("no-overflow", f"computes {wrap}, for {use}", line, (program,), None)

    def _blame(
        self,
        obligation: str,
        action: str,
        line: Line,
        programs: tuple[ProgramId, ...],
        marked: Marked | None,
    ) -> None:
        kernel = self.launches[-1].kernel
        problem = f"program {programs[0]} of {kernel} {action} ({place_of(*line)})"
        self._add(
            Violation(obligation, problem, kernel, programs, *line, marked, len(self.launches) - 1)
        )

    def _add(self, violation: Violation) -> None:
        if self.violation_of(violation.obligation) is None:
            self.violations.append(replace(violation, problem=self.setting + violation.problem))

    def _writer(self, key: int) -> tuple[str, tuple[()], str, int]:
        """Returns the kernel and line of the last store to a storage, as a violation's fields."""
        for launch in reversed(self.launches):
            for access in reversed(launch.accesses):
                if access.kind != "load" and access.region.key == key:
                    return launch.kernel, (), *access.line
        return "", (), "", 0


def place_of(filename: str, number: int) -> str:
    return f"{shortened(filename)}:{number}"


def _tensors_in(result: Any) -> Iterator[Any]:
    for leaf in tree_leaves(result):
        if isinstance(leaf, torch.Tensor):
            yield leaf
        elif is_dataclass(leaf):
            yield from _tensors_in([getattr(leaf, field.name, None) for field in fields(leaf)])


def _element(
    region: Region, offset: int, reason: Literal["shared", "out of range"]
) -> tuple[str, Marked]:
    if position := region.position(offset):
        return f"{region.name}{position}", Marked(region.name, region.shape, reason, [position])
    memory = Marked(f"the memory of {region.name}", [region.span], reason, [[offset]])
    return f"{region.name} + {offset}", memory
