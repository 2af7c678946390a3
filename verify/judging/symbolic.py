"""What a fake function, or the like, does on symbolic sizes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from ...ops.calls import Call
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import Expr
from .faults import Fault, FaultKind
from .judge import judge_inference
from .outcomes import Outcome, Symbolic

_FEWEST_TRACES, _MOST_TRACES = 2, 24
CanVary = Callable[[Expr, Sequence[Expr]], bool]
"""Whether a formula has another value in some valid call that takes the same branches."""


class SymbolicTrial:
    """A trace costs many runs, so a call gets one only if it may go another way than the others."""

    def __init__(self) -> None:
        self.traced: list[tuple[Call, Symbolic]] = []
        """What each run on symbols showed."""
        self._branches: defaultdict[object, list[Sequence[Expr]]] = defaultdict(list)
        self._has_failed = False
        """Once a trace has shown a fault, it must show every time."""

    def faults(
        self,
        call: Call,
        numbers: Mapping[str, int],
        trace: Callable[[], Outcome],
        kernel: Outcome,
        can_vary: CanVary,
    ) -> Iterator[Fault]:
        """Yields the faults of a trace, if one is due, at a call which the kernel accepts."""
        earlier = self._branches[_form(call)]
        is_known = any(all(holds(x, numbers) for x in branches) for branches in earlier)
        if self._has_failed or len(earlier) < (_FEWEST_TRACES if is_known else _MOST_TRACES):
            traced = trace()
            earlier.append(traced.symbolic.branches if traced.symbolic else ())
            self.traced += [(call, traced.symbolic)] if traced.symbolic else []
            for fault in _faults(traced, kernel, can_vary):
                self._has_failed = True
                yield fault


def _faults(traced: Outcome, kernel: Outcome, can_vary: CanVary) -> Iterator[Fault]:
    for fault in judge_inference(traced, kernel):
        fault.symptom = "wrong on symbols"
        yield fault
    if traced.symbolic is None or not traced.accepts:
        return
    varying = (x for x in traced.symbolic.fixed if can_vary(x, traced.symbolic.branches))
    for formula in islice(varying, 1):
        problem = f"the fake function fixes {formula} to a number, as int(), len() and range() do"
        yield Fault(FaultKind.FIXED_SIZE, f"{problem}, though the kernel takes other sizes")


def _form(call: Call) -> object:
    """Sizes of 0 and 1 are no symbols, so a call with one does not stand for those without."""
    least = min([2, *(size for shape in call.shapes for size in shape)])
    flags = [value for _, value in call.attributes if isinstance(value, bool | str | None)]
    kinds = frozenset(dtype.kind for dtype in call.dtypes if least > 1)
    return tuple(map(len, call.shapes)), call.absent, least, kinds, *flags
