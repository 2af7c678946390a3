"""The one interface of implementations. Their methods are called in a sandbox."""

import dis
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...ops import Data, Operator
from ...ops.declaration.operator import as_outputs
from ...ops.declaration.signature import Slot
from ...shapes import ShapeError
from ..fuzzing.data import Example
from ..isolation.memory import Placement
from ..judging.faults import Fault, FaultKind, TooLargeError, Unsupported
from ..judging.outcomes import Outcome
from ..sources.blame import blame, is_own

Expected = Sequence[tuple[tuple[int, ...], Any]] | None
"""The shape and dtype that each output should have, if the call is valid and they are known."""
OUT_OF_MEMORY = "it ran out of memory"
_NO_MEMORY = re.compile(r"(can't|cannot|failed to) allocate memory|bad_alloc|out of memory", re.I)
_REFUSALS = (ValueError, LookupError, ArithmeticError, AssertionError, RuntimeError)
_MOST_ELEMENTS = 1 << 26


class Implementation:
    """Something that can run a call, infer its types, or both. It passes over what it cannot."""

    role = "the kernel"
    """What a fault's description calls it."""

    def run(
        self, operator: Operator, example: Example, placement: Placement, expected: Expected
    ) -> Outcome:
        return Outcome(self.role)

    def infer(self, example: Example) -> Outcome:
        return Outcome(self.role)

    def trace(self, operator: Operator, example: Example) -> Outcome:
        """Infers on symbolic sizes, with those of the example as hints."""
        return Outcome(self.role)

    @property
    def can_trace(self) -> bool:
        return self.can_infer and type(self).trace is not Implementation.trace

    @property
    def can_infer(self) -> bool:
        return type(self).infer is not Implementation.infer


def observe(
    role: str, attempt: Callable[[], Outcome], passing: type[Exception] = Unsupported
) -> Outcome:
    """Returns the outcome of `attempt`, or else the one that its exception stands for."""
    try:
        return attempt()
    except TooLargeError as error:
        return Outcome(role, excuse=str(error))
    except passing:
        return Outcome(role)
    except Fault as fault:
        return Outcome(role, fault=fault)
    except ShapeError as error:
        return Outcome(role, refusal=str(error), requirement=error.requirement)
    except Exception as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            return Outcome(role, shortage=OUT_OF_MEMORY)
        return Outcome(role, refusal=blame(error), is_accident=not _is_deliberate(error))


def returned(role: str, result: Any, mutated: dict[str, Data] | None = None) -> Outcome:
    """Returns the outcome of a call that gave `result`. One that works in place may give None."""
    try:
        outputs = list(map(_as_array, [] if result is None and mutated else as_outputs(result)))
    except MemoryError:
        raise
    except Exception as error:
        raise Fault(FaultKind.WRONG_DTYPE, f"the result is no array: {blame(error)}") from None
    if any(output.size > _MOST_ELEMENTS for output in outputs):
        raise MemoryError
    return Outcome(role, outputs, mutated={name: x.copy() for name, x in (mutated or {}).items()})


def mutated_inputs(slots: Sequence[Slot], arrays: Sequence[Data]) -> dict[str, Data]:
    return {slot.name: x for slot, x in zip(slots, arrays, strict=True) if slot.spec.mutated}


def _is_deliberate(error: Exception) -> bool:
    """Whether it is of a class that libraries refuse with, or the author's own line raises it."""
    last = error.__traceback__
    assert last is not None
    while last.tb_next is not None:
        last = last.tb_next
    code = last.tb_frame.f_code
    if dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS" and is_own(code.co_filename):
        return True
    builtin = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
    return builtin is Exception or (
        issubclass(builtin, _REFUSALS) and builtin is not RecursionError
    )


def _as_array(value: Any) -> Data:
    array = np.asarray(value)
    if array.dtype == object and not all(isinstance(x, str | bytes) for x in array.flat):
        raise TypeError(f"got {type(value).__name__}")
    # A copy, since the next run reuses the memory.
    return array.copy() if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
