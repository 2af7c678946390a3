"""The same values in another layout must give the same result, which needs no reference."""

from collections.abc import Iterator, Mapping, Sequence

from .faults import Fault, FaultKind
from .judge import judge
from .outcomes import Outcome
from .tolerance import Tolerance

_ADVICE = "if callers never do that, declare Input(contiguous=True)"


def described(layouts: Mapping[str, str]) -> str:
    """Returns the start of a sentence about a run with these layouts."""
    inputs = " and ".join(f"{name} {layout}" for name, layout in layouts.items())
    return inputs and f"with {inputs}, "


def judge_layouts(
    runs: Sequence[Outcome],
    dense: Outcome,
    layouts: dict[str, str],
    tolerance: Tolerance,
    advice: str = _ADVICE,
) -> Iterator[Fault]:
    """`layouts` has that of each input which was not dense in the `runs`."""
    given = described(layouts)
    for run in runs:
        for fault in judge(run, against=dense, tolerance=tolerance):
            if fault is run.fault:
                yield fault.retold(f"{given}{fault}")
            elif run.refusal is not None:
                problem = f"{given}{run.name} refuses a call that it accepts when dense"
                yield Fault(FaultKind.LAYOUT, f"{problem}: {run.refusal} ({advice})")
            else:
                problem = f"{given}the result is not that of dense inputs: {fault} ({advice})"
                yield fault.retold(problem, FaultKind.LAYOUT)
