"""What a fake function, or the like, does on symbolic sizes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from ...ops.calls import Call
from ...shapes.symbolic.nodes import Expr
from .faults import Fault, FaultKind
from .judge import judge_inference
from .outcomes import Outcome

CanVary = Callable[[Expr, Sequence[Expr]], bool]
"""Whether a formula has another value in some valid call that takes the same branches."""


def judge_symbolic(traced: Outcome, kernel: Outcome, can_vary: CanVary) -> Iterator[Fault]:
    """Yields the faults of a trace, at a call which the kernel accepts."""
    for fault in judge_inference(traced, kernel):
        fault.symptom = "wrong on symbols"
        yield fault
    for formula in traced.symbolic.fixed if traced.symbolic and traced.accepts else ():
        if traced.symbolic and can_vary(formula, traced.symbolic.branches):
            problem = (
                f"the fake function fixes {formula} to a number, as int(), len() or range() do"
            )
            problem += ", so it is compiled again for each size, though the kernel takes others"
            fault = Fault(FaultKind.DISAGREES, problem)
            fault.symptom = "fixed size"
            yield fault
            return


class TraceBudget:
    """A trace costs many runs, so only the first few calls of each form get one."""

    def __init__(self, each: int) -> None:
        self._each = each
        self._spent: Counter[object] = Counter()
        self.is_unlimited = False
        """It is set once a trace has shown a fault, which must then show every time."""

    def allows(self, call: Call) -> bool:
        sizes = [size for shape in call.shapes for size in shape]
        flags = [value for _, value in call.attributes if isinstance(value, bool | str | None)]
        form = tuple(map(len, call.shapes)), call.absent, min([2, *sizes]), *flags
        self._spent[form] += 1
        return self.is_unlimited or self._spent[form] <= self._each
