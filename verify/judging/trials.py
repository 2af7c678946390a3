"""Judging one example: the rule, the reference and the kernel must all agree on it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, Self

from ...ops import Data, Inference, Operator, Tensor
from ...ops.inference import apply_rule
from ...shapes import DType, ShapeError
from ...shapes.rules.recording import Recording
from ..fuzzing.calls import extent
from ..fuzzing.data import LARGE, Example
from ..implementations.statements import ask_kernel, ask_reference
from ..implementations.subjects import Compiled, Subject, Type, subject_of
from ..isolation.memory import Placement
from ..isolation.sandbox import Sandbox
from ..sources.blame import blame
from .comparison import compare_runs, compare_types, compare_values, show_type
from .consistency import compare_with_symbols
from .faults import Fault
from .outcomes import Outcome, Verdict

_SIDES = (Placement("end"), Placement("start"))
_BATCH = 20
_OVERRUNS = {"end": "past the end", "start": "before the start"}


class Trial:
    """Judges examples of an operator, with its own kernel or with another `subject`."""

    seconds = 2.0
    """The CPU time that a kernel may take for one example."""

    def __init__(self, operator: Operator, subject: Subject | None = None) -> None:
        self.operator, self.subject = operator, subject or subject_of(operator)
        self.is_own = subject is None
        self.is_compiled = isinstance(self.subject, Compiled)
        self._sandbox = Sandbox(self._serve_any)
        self._is_inside = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox.__exit__()

    @property
    def left_out(self) -> str:
        """What cannot be checked with the statements that the operator has."""
        if self.operator.statements.reference is None:
            return "there is no reference, so values were not checked"
        return "" if self.subject else "there is no kernel, so only the rule was checked"

    def judge(self, example: Example) -> Verdict:
        verdict = Verdict()
        try:
            self._judge(example, verdict)
        except Fault as fault:
            verdict.fault = fault
        return Verdict() if example.is_about_validity and verdict.fault is None else verdict

    def judge_all(self, examples: Iterable[Example]) -> Iterator[tuple[Example, Verdict]]:
        """A trip to the sandbox costs more than our own kernels do, so they go in batches."""
        waiting = iter(examples)
        if self.subject and not self.is_compiled:
            yield from ((example, self.judge(example)) for example in waiting)
        following = list(islice(waiting, _BATCH))
        while batch := following:
            answer = self._sandbox.start(self.seconds, batch)
            following = list(islice(waiting, _BATCH))  # drawn while the sandbox works
            verdicts = map(self.judge, batch)
            with suppress(Fault):  # one of them took the sandbox with it: each goes alone
                verdicts = answer()
            yield from zip(batch, verdicts, strict=True)

    def explain(self, example: Example) -> Verdict:
        """`judge`, and then more runs to tell what the kernel does, and where it crashes."""
        verdict = self.judge(example)
        if verdict.fault is None or self.subject is None or verdict.rule is None:
            return verdict
        if verdict.kernel is None and self.is_compiled:
            verdict.kernel = self._ask(self.seconds, example, [], _SIDES[0])
        if verdict.fault.kind == "crash" and (overrun := self._overrun(example, verdict)):
            verdict.fault = Fault("memory fault", f"the kernel reads or writes {overrun}")
        return verdict

    def _judge(self, example: Example, verdict: Verdict) -> None:
        blind, exact = self._rule(example, verdict)
        if exact is not None and self._is_too_large(example, exact):
            return None
        if self.operator.statements.reference is not None:
            verdict.reference = self._ask(max(self.seconds, 2.0), example)
            if verdict.reference.is_silent or verdict.reference.fault:
                return None
        reference = verdict.reference or Outcome()
        if exact is None and reference.outputs is not None:
            problem = "the rule refuses a call that the reference accepts"
            raise Fault("valid call refused", problem)
        if blind is None or exact is None or reference.refusal is not None:
            return self._judge_invalid(example, verdict, blind, is_known=exact is None)
        for stated in (blind, exact) if reference.outputs is not None else ():
            compare_types(stated, reference.outputs or [], "reference")
        return None if example.is_about_validity else self._judge_valid(example, verdict, exact)

    def _judge_invalid(
        self, example: Example, verdict: Verdict, blind: Inference | None, is_known: bool
    ) -> None:
        """`is_known` if the rule refuses; `blind` is its answer if it accepts the shapes."""
        if not (is_known or self.is_compiled or self._may_refuse_values):
            raise Fault(
                "invalid call accepted", "the rule accepts a call that the reference refuses"
            )
        if self.subject and (self.subject.validates or (self.is_compiled and blind)):
            kernel = verdict.kernel = self._ask(self.seconds, example, [], _SIDES[0])
            if kernel.fault is not None:
                is_unbounded = blind and any(each.high is None for each in blind.unknowns)
                if kernel.fault.kind == "hang" and is_unbounded and verdict.failed is None:
                    return  # what was refused may be only the size of the output
                raise kernel.fault
            if kernel.outputs is not None:
                refuser = "rule" if is_known else "reference"
                is_both = self.is_compiled and not is_known
                who = "rule and the kernel accept" if is_both else "kernel accepts"
                raise Fault("invalid call accepted", f"the {who} a call that the {refuser} refuses")
            if kernel.is_silent:
                return
            verdict.failed = kernel.requirement or verdict.failed
        verdict.validity = "invalid"

    def _judge_valid(self, example: Example, verdict: Verdict, rule: Inference) -> None:
        wanted = verdict.wanted
        runs: list[list[Data]] = []
        for placement in _SIDES if self.subject else ():
            kernel = self._ask(self.seconds, example, _expected(rule, wanted), placement)
            verdict.kernel = kernel
            if kernel.fault is not None:
                raise kernel.fault
            if kernel.refusal is not None:
                if wanted is None and (kernel.requirement or self._may_refuse_values):
                    verdict.validity, verdict.failed = "invalid", kernel.requirement
                    return
                accepter = "rule accepts" if wanted is None else "rule and the reference accept"
                raise Fault("valid call refused", f"the kernel refuses a call that the {accepter}")
            if kernel.outputs is None:
                return
            compare_types(rule, kernel.outputs, "kernel")
            runs.append(kernel.outputs)
        if runs and verdict.kernel:
            verdict.held += verdict.kernel.guards
            compare_runs(runs, [each.poison for each in _SIDES])
            self._compare(example, verdict, runs, wanted)
        verdict.validity = "valid"
        verdict.is_empty = all(each.size == 0 for each in (runs[0] if runs else wanted or []))

    def _compare(
        self, example: Example, verdict: Verdict, runs: list[list[Data]], wanted: list[Data] | None
    ) -> None:
        for outputs in runs:
            verdict.kernel = Outcome(outputs=outputs)
            try:
                compare_values(outputs, wanted or runs[0], self.operator.floats, example.arrays)
            except Fault as fault:
                if wanted is not None:
                    raise
                problem = f"two runs differ, so the kernel reads memory that is not set: {fault}"
                raise Fault("unwritten output", problem, fault.marked) from None

    def _rule(
        self, example: Example, verdict: Verdict
    ) -> tuple[Inference | None, Inference | None]:
        """What the rule says from the shapes alone, and knowing the values. None is a refusal."""
        call, recording, blind, exact = example.call, Recording(), None, None
        known = [Tensor(each.shape, each.dtype, values=each) for each in example.arrays]
        try:
            blind = apply_rule(self.operator, call.tensors(), call.attrs, recording)
            exact = apply_rule(
                self.operator, call.arguments(known), call.attrs, recording := Recording()
            )
            verdict.rule = ", ".join(map(show_type, exact.outputs))
        except ShapeError as error:
            verdict.rule, verdict.failed = f"refuses: {error}", error.requirement
        except Exception as error:
            raise Fault("error", f"the rule raised {blame(error)}") from None
        verdict.held = recording.met
        if self.is_own:
            compare_with_symbols(self.operator, call, blind)
        return blind, exact

    @property
    def _may_refuse_values(self) -> bool:
        """Whether the declaration shows that values alone can make a call invalid."""
        has_positions = any(each.spec.positions for each in self.operator.signature.inputs)
        statements = self.operator.statements
        return (
            has_positions
            or statements.values is not None
            or (not self.is_own and statements.compute is not None)
        )

    def _is_too_large(self, example: Example, rule: Inference) -> bool:
        most = 16 * max([LARGE, *(each.size for each in example.arrays)])
        shapes = ([int(size) for size in each.shape if size.is_Integer] for each in rule.outputs)
        return any(extent(shape) > most for shape in shapes)

    def _overrun(self, example: Example, verdict: Verdict) -> str | None:
        """The buffer and side at which a guard page, and nothing else, stops the kernel."""
        _, rule = self._rule(example, Verdict())
        expected = _expected(rule, verdict.wanted) if rule else []

        def crashes(placement: Placement) -> bool:
            fault = self._ask(self.seconds, example, expected, placement).fault
            return fault is not None and fault.kind == "crash"

        inputs = [slot.name for slot in example.call.slots(self.operator.signature)]
        names = ["out", *(f"out[{position}]" for position in range(len(expected))), *inputs]
        if crashes(Placement("end", only="")):
            return None
        places = (replace(side, only=name) for name in names for side in _SIDES)
        return next((f"{_OVERRUNS[x.side]} of {x.only}" for x in places if crashes(x)), None)

    def _ask(self, seconds: float, *request: Any) -> Outcome:
        if self._is_inside:
            return self._serve(*request)
        try:
            outcome: Outcome = self._sandbox.call(seconds, *request)
        except Fault as fault:
            return Outcome(fault=fault)
        return outcome

    def _serve_any(self, first: Example | list[Example], *request: Any) -> Any:
        self._is_inside = True
        if isinstance(first, list):
            return [self.judge(example) for example in first]
        return self._serve(first, *request)

    def _serve(self, example: Example, *request: Any) -> Outcome:
        if request and self.subject:
            return ask_kernel(self.operator, self.subject, example, *request)
        return ask_reference(self.operator, example)


def _expected(rule: Inference, wanted: Sequence[Data] | None) -> list[Type]:
    if wanted is not None:
        return [(each.shape, DType(each.dtype)) for each in wanted]
    if any(not size.is_Integer for each in rule.outputs for size in each.shape):
        return []
    return [(tuple(map(int, each.shape)), each.dtype) for each in rule.outputs]
