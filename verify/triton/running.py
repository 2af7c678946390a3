"""What the checks of any PyTorch function need to know of launchers. It imports no framework."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ...reports.records import Check, Counterexample
from ...shapes import ShapeError
from ..judging.faults import SEEN_AS, FaultKind
from ..pytorch.operator import FUZZ, TorchOperator
from .reach import may_launch

if TYPE_CHECKING:
    from ..pytorch.kernel import SchemaKernel


def kernel_of(operator: TorchOperator) -> "SchemaKernel":
    from ..pytorch.kernel import SchemaKernel

    if not (
        operator.body and may_launch([operator.function, operator.body]) and find_spec("triton")
    ):
        return SchemaKernel(operator)
    from .fuzzing import LauncherKernel

    return LauncherKernel(operator)


def with_faults_seen(name: str, checks: Mapping[str, Check]) -> Check:
    """Returns a check. An obligation that its proof left open is refuted if `fuzz` saw it fail.

    So is one that was proved, unless a wrap may be to blame, since then the proof was wrong.
    """
    check, wraps = checks[name], checks.get("no-overflow")
    is_open = check.status == "unknown" or (check.status == "proved" and bool(wraps))
    found = breach_of(name, checks[FUZZ]) if is_open and FUZZ in checks else None
    return replace(check, status="refuted", reason="", counterexample=found) if found else check


def breach_of(obligation: str, fuzz: Check) -> Counterexample | None:
    """Returns the fuzzer's counterexample to an obligation, if the interpreter saw one."""
    for found in fuzz.counterexamples:
        is_watched = found.place or found.kind == FaultKind.UNWRITTEN
        if is_watched and found.kind == SEEN_AS.get(obligation):
            return replace(found, kind=obligation)
    return None


def confirmed_again(
    operator: TorchOperator, stored: Counterexample
) -> tuple[Counterexample | None, bool]:
    """Runs the call of a proof's counterexample. Returns the fault, and whether the call ran."""
    from .confirmation import confirm
    from .proving import launcher_of
    from .records import candidate_of

    candidate = candidate_of(stored)
    if list(candidate.arguments) != [parameter.name for parameter in operator.parameters]:
        raise ShapeError(f"the call does not fit the arguments that {operator.name} has now")
    pinned = {x.name: x.value for x in operator.parameters if x.kind == "pinned"}
    candidate = replace(candidate, arguments={**candidate.arguments, **pinned})
    found, _, ran_clean = confirm(launcher_of(operator), operator.name, candidate)
    return found, found is not None or ran_clean
