"""What a rule can state besides its result."""

from typing import Any, NoReturn

from ..errors import SymbolicBranch, Undecided
from ..symbolic import nodes
from ..symbolic.facts import Facts
from .recording import Recording, Requirement, Unknown, current
from .size import Condition, ConditionLike, Size, SizeLike


def require(condition: ConditionLike, message: str, /, **details: Any) -> None:
    """Refuse the call unless the condition holds; on symbols, the check is kept for later.

    `message` is a template for `details`, as in `require(n > 0, "{n} is too small", n=n)`. It also
    identifies the requirement in reports, so it should not be an f-string.
    """
    test = Condition(condition).expression
    if test is nodes.FALSE:
        refuse(message, **details)
    if test is not nodes.TRUE:
        _recording().state(Requirement(test, message, details))
    elif recording := current():
        recording.met.append(message)


def refuse(message: str, /, **details: Any) -> NoReturn:
    """Refuse the call, whatever its sizes."""
    raise Requirement(nodes.FALSE, message, details).refusal()


def decide(condition: ConditionLike) -> bool:
    """Branch on a condition that sets the *rank* of an output.

    The prover follows both branches. Inference on symbols raises `Undecided`.
    """
    test = Condition(condition).expression
    if not test.args:
        return test is nodes.TRUE
    recording = _recording()
    answer = recording.oracle(test)
    if answer is None:
        raise Undecided(f"the rank of the output depends on whether {test}, which is not known")
    recording.decisions.append(test if answer else nodes.negate(test))
    return answer


def fork(condition: Condition) -> bool:
    """Branches on a condition that may hold. Inference, which cannot, requires that it does not."""
    recording, facts = _recording(), Facts(())
    stated = (requirement.condition for requirement in recording.requirements)
    for known in (*recording.premises, *recording.decisions, *stated):
        facts.assume(known)
    if facts.decide(condition.expression) is False:
        return False
    try:
        return decide(condition)
    except Undecided:
        require(~condition, "{condition} would select another case", condition=condition)
        return False


def decide_among(size: Size, options: range, name: str = "the size") -> int:
    """Returns the plain value of a size that sets a rank, which must be among `options`."""
    for option in options[:-1]:
        if decide(size == option):
            return option
    message = f"{name} must be one of {{options}}, not {{size}}"
    require(size == options[-1], message, size=size, options=[*options])
    return options[-1]


def unknown(name: str, low: SizeLike = 0, high: SizeLike | None = None) -> Size:
    """Returns a size that depends on tensor values, and lies in `[low, high]`."""
    recording = _recording()
    upper = None if high is None else Size(high).expression
    recording.unknowns.append(Unknown(recording.fresh(name), Size(low).expression, upper))
    return Size(recording.unknowns[-1].symbol)


def every(name: str) -> Size:
    """Returns, in a law, an arbitrary integer: the law must hold for each of its values."""
    return Size(_recording().fresh(name))


def _recording() -> Recording:
    recording = current()
    if recording is None:
        raise SymbolicBranch("symbolic requirements can only be stated inside an operator's rule")
    return recording
