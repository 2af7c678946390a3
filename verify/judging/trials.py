"""Trying one example: whom to ask about it, and whom to judge against whom."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Self

from ...ops import Data, Inference, Operator, Tensor
from ...ops.inference import apply_rule
from ...reports.layouts import DENSE
from ...shapes import ShapeError
from ...shapes.rules.recording import Recording
from ...shapes.symbolic.evaluate import evaluate
from ...shapes.symbolic.nodes import Expr, Unequal
from ..fuzzing.calls import Generator, breaks_like, extent
from ..fuzzing.data import LARGE, Example
from ..implementations.base import OUT_OF_MEMORY, Expected, Implementation
from ..implementations.harness import Harness
from ..implementations.statements import Reference
from ..implementations.subjects import Compiled, Subject, kernels_of
from ..isolation.memory import SIDES, UNGUARDED, Placement
from ..scopes.domain import Domain
from ..sources.blame import blame
from .consistency import judge_trace
from .faults import Fault, FaultKind
from .judge import as_outcome, judge, judge_inference, judge_rule
from .layouts import described, judge_layouts
from .outcomes import Outcome, Verdict, output_names, show_type
from .refusals import cause_of_refusal
from .symbolic import SymbolicTrial
from .tolerance import Tolerance

_BATCH, _SMALL = 20, 256
_OVERRUNS = {"end": "past the end", "start": "before the start"}


class _TensorWithoutValues(Tensor):
    """A rule that never asks for the values would give the same answer if it had them."""

    was_asked = False

    @property
    def values(self) -> Data | None:
        self.was_asked = True
        return None

    @values.setter
    def values(self, _: Data | None) -> None:
        pass


class Trial:
    """Judges examples of an operator, with its own kernels or with another `subject`."""

    seconds = 2.0
    """The CPU time that a kernel may take for one example."""
    _aliased_seconds = 8.0
    """The CPU time that is left for all examples past 2^31 elements."""

    def __init__(
        self,
        operator: Operator,
        subject: Subject | None = None,
        helpers: Sequence[Implementation] | None = None,
    ) -> None:
        """With `helpers`, a subclass has those in the sandbox, and no kernels."""
        self.operator, self.is_own = operator, subject is None and helpers is None
        self.kernels = kernels_of(operator) if self.is_own else [subject] if subject else []
        self.is_compiled = any(isinstance(kernel, Compiled) for kernel in self.kernels)
        self.is_foreign = any(not isinstance(kernel, Compiled) for kernel in self.kernels)
        function = operator.statements.reference
        self._reference = None if function is None else Reference(function)
        members = [self._reference, *self.kernels, *(helpers or ())]
        self._harness = Harness(operator, list(filter(None, members)), self._judge_briefly)
        self.on_symbols = SymbolicTrial()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._harness.__exit__()

    @property
    def left_out(self) -> str:
        """What cannot be checked with the statements that the operator has."""
        if self._reference is None and len(self.kernels) < 2:
            return "there is no reference, so values were not checked"
        if self._reference is None:
            return (
                "there is no reference, so the kernel's values were checked against the compute's"
            )
        has_kernel = self.is_compiled or self.is_foreign
        return "" if has_kernel else "there is no kernel, so only the rule was checked"

    def judge(self, example: Example) -> Verdict:
        verdict, before = Verdict(), self._harness.seconds_spent
        try:
            self._judge(example, verdict)
        except Fault as fault:
            verdict.fault = fault
        verdict.seconds = self._harness.seconds_spent - before
        is_counted = verdict.fault or not example.is_about_validity
        return verdict if is_counted else Verdict(doubt=verdict.doubt)

    def judge_all(self, examples: Iterable[Example]) -> Iterator[tuple[Example, Verdict]]:
        """A trip to the sandbox costs more than our own kernels do, so they go in batches."""
        waiting = iter(examples)
        if self.is_foreign:
            yield from ((example, self.judge(example)) for example in waiting)
        upcoming = list(islice(waiting, _BATCH))
        while batch := upcoming:
            finish = self._harness.start_batch(batch, self.seconds)
            upcoming = list(islice(waiting, _BATCH))  # drawn while the sandbox works
            # If one of them took the sandbox with it, each goes alone.
            yield from zip(batch, finish() or map(self.judge, batch), strict=True)

    def explain(self, example: Example) -> Verdict:
        """`judge`, and then more runs to tell what the kernel does, and where it crashes."""
        verdict = self.judge(example)
        if verdict.fault and verdict.fault.kind == FaultKind.CRASH and self._harness.limits_memory:
            # It may be our limit that made an allocation fail. The next fork has none.
            self._harness.limits_memory = False
            if (again := self.judge(example).fault) is None or again.kind != FaultKind.CRASH:
                return Verdict(doubt="the kernel crashes only under the sandbox's limit on memory")
            self._harness.limits_memory = True
        if verdict.fault is None or verdict.rule is None:
            return verdict
        if verdict.kernel is None and self.is_compiled:
            verdict.kernel = self._harness.run(self.kernels[0], example, self.seconds)
        if verdict.fault.kind == FaultKind.CRASH and verdict.kernel is not None:
            crashed = (kernel for kernel in self.kernels if kernel.role == verdict.kernel.name)
            overruns = (self._overrun(kernel, example, verdict) for kernel in crashed)
            verdict.fault = next(overruns, None) or verdict.fault
        return verdict

    def _judge_briefly(self, example: Example) -> Verdict:
        """Sending a kernel's outputs out of the sandbox takes longer than making them."""
        verdict = self.judge(example)
        if verdict.fault is None and self.is_compiled:
            verdict.kernel = None
            if verdict.validity == "valid":
                verdict.reference = None
        return verdict

    def _judge(self, example: Example, verdict: Verdict) -> None:
        if example.is_aliased:
            return self._judge_aliased(example, verdict)
        blind, exact = self._rule(example, verdict)
        if exact is not None and _is_too_large(example, exact):
            verdict.discarded = "its output is too large"
            return None
        reference = Outcome()
        # A reference in NumPy is not expected to refuse dtypes that differ.
        validates = self.operator.statements.reference_validates
        is_asked = exact is not None or (validates and not breaks_like(self.operator, example.call))
        if self._reference is not None and is_asked:
            reference = self._harness.run(self._reference, example, max(self.seconds, 2.0))
            verdict.reference = reference
            if exact is not None:
                _require_no_error(reference)
            if reference.is_silent or reference.fault:
                return self._discard(verdict, reference)
        if blind is None or exact is None:
            refusal = Outcome("the rule", refusal=verdict.rule)
            _raise_first(judge(refusal, against=reference))
            return self._judge_invalid(example, verdict, blind, refusal)
        if self._reference is not None and reference.refusal is not None:
            refused = self._reference, reference, example, verdict
            if not (self.is_compiled or self._refuses_values(*refused)):  # our guards will tell
                _raise_first(judge(Outcome("the rule", inferred=verdict.types), against=reference))
            return self._judge_invalid(example, verdict, blind, reference)
        for stated in [blind] if exact is blind else [blind, exact]:
            _raise_first(judge_rule(stated, reference))
        return None if example.is_about_validity else self._judge_valid(example, verdict, exact)

    def _judge_invalid(
        self, example: Example, verdict: Verdict, blind: Inference | None, refusal: Outcome
    ) -> None:
        """`blind` is the rule's answer if it accepts the shapes."""
        for kernel in self.kernels:
            if not (kernel.validates or (isinstance(kernel, Compiled) and blind)):
                continue
            run = verdict.kernel = self._harness.run(kernel, _dense(example), self.seconds)
            is_unbounded = blind and any(unknown.high is None for unknown in blind.unknowns)
            is_slow = run.fault and run.fault.kind == FaultKind.HANG and verdict.failed is None
            # What was refused may be only the size of the output.
            if run.is_silent or (is_slow and is_unbounded):
                return self._discard(verdict, run)
            with_rule = replace(run, name=f"the rule and {run.name}")
            is_ours = isinstance(kernel, Compiled) and refusal is verdict.reference
            _raise_first(judge(with_rule if is_ours else run, against=refusal))
            if blind is None:  # an inference sees no values
                self._judge_inference(kernel, example, verdict, with_rule)
            verdict.failed = run.requirement or verdict.failed
        verdict.validity = "invalid"
        return None

    def _judge_valid(self, example: Example, verdict: Verdict, rule: Inference) -> None:
        standard = verdict.reference or Outcome("the rule", inferred=verdict.types)
        giver: Implementation | None = self._reference
        strided, example = example, _dense(example)
        for kernel in self.kernels:
            expected = _expected(rule, standard)
            tolerance = self._tolerance(kernel, giver, example, expected)
            runs = self._harness.run_twice(kernel, example, self.seconds, expected)
            last = verdict.kernel = runs[-1]
            if last.is_silent:
                if last.shortage == OUT_OF_MEMORY and self._is_small(example, expected):
                    verdict.doubt = f"{last.name} ran out of memory on a small, valid call"
                return self._discard(verdict, last)
            may_be_invalid = standard.outputs is None and len(runs) == 1 and not last.fault
            if may_be_invalid and self._refuses_values(kernel, last, example, verdict, expected):
                verdict.validity, verdict.failed = "invalid", last.requirement
                return None
            faults_of = partial(judge, against=standard, tolerance=tolerance)
            # The standard has been held against the rule already.
            unlike = (run for run in runs if not standard.outputs or run.types != standard.types)
            mistyped = (fault for run in unlike if run.accepts for fault in judge_rule(rule, run))
            for fault in chain(mistyped, faults_of(*runs)):
                verdict.kernel = next((run for run in runs if any(faults_of(run))), last)
                raise fault
            self._judge_inference(kernel, example, verdict, last)
            verdict.held += last.guards
            if layouts := kernel.layouts_of(self.operator, strided):
                others = self._harness.run_twice(kernel, strided, self.seconds, expected)
                verdict.layouts = [] if others[-1].is_silent else list(layouts.values())
                rounding = self._tolerance(kernel, None, example, expected)
                for fault in judge_layouts(others, runs[0], layouts, rounding):
                    if giver is None or any(faults_of(*others)):  # both may be near enough
                        verdict.kernel, verdict.strided = others[-1], layouts
                        raise fault
                if others[-1].accepts:
                    verdict.strided = layouts
                    given = (layouts.get(name, DENSE) for name in last.inputs)
                    laid = replace(example, layouts=tuple(given))
                    self._judge_inference(kernel, laid, verdict, others[-1])
                    verdict.strided = {}
            if kernel.can_trace:
                self._judge_symbolic(kernel, example, last)
            if giver is None:
                standard, giver = runs[0], kernel
        verdict.validity = "valid"
        shapes = [shape for shape, _ in standard.types or ()]
        shapes += [array.shape for array in standard.mutated.values()]
        verdict.is_empty = all(0 in (shape or ()) for shape in shapes)
        return None

    def _tolerance(
        self, kernel: Subject, giver: Implementation | None, example: Example, expected: Expected
    ) -> Tolerance:
        """`giver` gave the results that the kernel must be near. With none, it gave them itself."""

        def rerun(asked: Implementation, arrays: Sequence[Data]) -> list[Data]:
            other, seconds = replace(example, arrays=tuple(arrays)), max(self.seconds, 2.0)
            outcome = self._harness.run(asked, other, seconds, SIDES[0], expected)
            return [] if outcome.fault or not outcome.accepts else list(outcome.results.values())

        return Tolerance(
            self.operator.floats if giver else "summed",
            example.arrays,
            partial(rerun, giver or kernel),
            is_reference=isinstance(giver, Reference),
            is_between_runs=giver is None,
            stated=self.operator.tolerance,
            rerun_kernel=partial(rerun, kernel) if giver and self.is_foreign else None,
        )

    def _judge_aliased(self, example: Example, verdict: Verdict) -> None:
        """Only a stray access or an unwritten end counts, since no kernel need be quick or lean."""
        rule = apply_rule(self.operator, example.call.tensors(), example.call.attrs)
        verdict.rule, expected = ", ".join(map(show_type, rule.outputs)), _expected(rule, Outcome())
        verdict.discarded = "it is too large for this kernel"
        for kernel in (kernel for kernel in self.kernels if kernel.is_native):
            seconds = max(self._aliased_seconds, 0.01)
            run = verdict.kernel = self._harness.run(kernel, example, seconds, SIDES[0], expected)
            if run.fault and run.fault.kind == FaultKind.UNWRITTEN:  # or it computes the poison
                run = self._harness.run(kernel, example, seconds, SIDES[1], expected)
            kind = run.fault.kind if run.fault else None
            if run.fault and kind in (FaultKind.MEMORY_FAULT, FaultKind.UNWRITTEN):
                self._aliased_seconds = Trial._aliased_seconds  # to run it again
                raise run.fault.retold(f"past 2^31 elements, {run.fault}")
            self._aliased_seconds -= seconds if kind == FaultKind.HANG else run.seconds
            if run.accepts:
                verdict.validity = "valid"
                continue
            cause = run.excuse or run.shortage or f"{run.name} {run}"
            if run.fault:
                slow = kind == FaultKind.HANG
                cause = "it takes too long" if slow else f"{run.fault}, perhaps for want of memory"
            verdict.left_out = f"a call past 2^31 elements was passed over, since {cause}"

    def _judge_inference(
        self, kernel: Subject, example: Example, verdict: Verdict, run: Outcome
    ) -> None:
        if kernel.can_infer:
            inference = self._harness.infer(kernel, example, self.seconds)
            for fault in judge_inference(inference, run):
                raise fault.retold(f"{described(verdict.strided)}{fault}")
            if inference.shortage:
                verdict.doubt = f"its types could not be inferred: {inference.shortage}"

    def _judge_symbolic(self, kernel: Subject, example: Example, run: Outcome) -> None:
        call, numbers = example.call, example.call.split(self.operator.signature)[1]

        def can_vary(formula: Expr, branches: Sequence[Expr]) -> bool:
            generator = Generator(Domain(self.operator), LARGE + 4 * max(map(extent, call.shapes)))
            other = Unequal(formula, evaluate(formula, numbers))
            return generator.meeting(call, [other, *branches]) is not None

        trace = partial(self._harness.trace, kernel, example, 5 * self.seconds)
        _raise_first(self.on_symbols.faults(call, numbers, trace, run, can_vary))

    def _discard(self, verdict: Verdict, outcome: Outcome) -> None:
        verdict.discarded = outcome.excuse or f"{outcome.name} passed over it"
        verdict.left_out = outcome.excuse and f"calls were passed over where {outcome.excuse}"
        if outcome.fault is not None:
            verdict.discarded = f"{outcome.name} ended in a {outcome.fault.kind}"
        elif outcome.shortage == OUT_OF_MEMORY:
            verdict.discarded = f"{outcome.name} ran out of memory"
        elif outcome.shortage:
            verdict.discarded = "the sandbox was in trouble"
            verdict.doubt = f"{outcome.name} could not be run: {outcome.shortage}"

    def _rule(
        self, example: Example, verdict: Verdict
    ) -> tuple[Inference | None, Inference | None]:
        """Returns the rule's answer from shapes alone, and from values too. None is a refusal."""
        call, recording, blind, exact = example.call, Recording(), None, None
        types = list(map(_TensorWithoutValues, call.shapes, call.dtypes))
        try:
            blind = apply_rule(self.operator, call.arguments(types), call.attrs, recording)
            if any(tensor.was_asked for tensor in types):
                known = call.arguments(Tensor(x.shape, x.dtype, values=x) for x in example.arrays)
                exact = apply_rule(self.operator, known, call.attrs, recording := Recording())
            else:
                exact = blind
            verdict.rule = ", ".join(map(show_type, exact.outputs))
            verdict.types = as_outcome(exact.outputs, {}).types
        except ShapeError as error:
            verdict.rule, verdict.failed = f"refuses: {error}", error.requirement
        except (Exception, SystemExit) as error:
            raise Fault(FaultKind.ERROR, f"the rule raised {blame(error)}") from None
        verdict.held, verdict.fits_by_shapes = recording.met, blind is not None
        if self.is_own and (blind or not example.is_about_validity):
            _raise_first(judge_trace(self.operator, call, blind))
        return blind, exact

    def _refuses_values(
        self,
        refuser: Implementation,
        outcome: Outcome,
        example: Example,
        verdict: Verdict,
        expected: Expected = None,
    ) -> bool:
        """Whether a call that the rule accepts may have been refused for its values alone."""
        statements = self.operator.statements
        if outcome.is_accident or outcome.refusal is None:
            return False
        if outcome.requirement and isinstance(refuser, Subject):
            return True  # a guard
        if not self.is_own and statements.compute is not None:
            return True  # the operator's own check holds its rule against its guards
        has_positions = any(tensor.spec.positions for tensor in self.operator.signature.inputs)
        if not has_positions and statements.values is None:
            return False

        def run(other: Example, placement: Placement) -> Outcome:
            return self._harness.run(refuser, other, self.seconds, placement, expected)

        cause = cause_of_refusal(self.operator, example, outcome.refusal, run)
        if cause == "unclear":
            verdict.doubt = (
                f"the rule may lack a requirement: it accepts the shapes {example.call.shapes}, "
                f"but {outcome.name} refuses them with any values tried: {outcome.refusal}"
            )
        return cause != "shapes"

    def _is_small(self, example: Example, expected: Expected) -> bool:
        """Whether nothing in a call could explain a great need for memory."""
        sizes = [*map(extent, example.call.shapes), *(extent(x) for x, _ in expected or ())]
        numbers = self.operator.signature.numbers(example.call.attrs).values()
        counts = (abs(number) for number in numbers if isinstance(number, int))
        return expected is not None and max([0, *sizes, *counts]) <= LARGE

    def _overrun(self, kernel: Subject, example: Example, verdict: Verdict) -> Fault | None:
        """Names the buffer and side at which a guard page, and nothing else, stops the kernel."""
        _, rule = self._rule(example, Verdict())
        expected = _expected(rule, verdict.reference or Outcome()) if rule else None

        def fault_at(placement: Placement) -> Fault | None:
            crashed = example if verdict.strided else _dense(example)
            return self._harness.run(kernel, crashed, self.seconds, placement, expected).fault

        def crashes(placement: Placement) -> bool:
            return (fault := fault_at(placement)) is not None and fault.kind == FaultKind.CRASH

        inputs = [slot.name for slot in example.call.slots(self.operator.signature)]
        # A kernel that sizes its one output itself has no expected type.
        names = [*output_names(len(expected or [None]), inputs), *inputs]
        placements = (side._replace(only=name) for name in names for side in SIDES)
        if crashes(UNGUARDED) or not (found := next(filter(crashes, placements), None)):
            return None
        place = f"{_OVERRUNS[found.side]} of {found.only}"
        traced = fault_at(found._replace(is_traced=True))
        is_located = traced is not None and traced.problem.endswith(place)
        marked = traced.marked if traced and is_located else None
        given = described(verdict.strided)
        return Fault(
            FaultKind.MEMORY_FAULT, f"{given}{kernel.role} reads or writes {place}", marked
        )


def _dense(example: Example) -> Example:
    return replace(example, layouts=()) if example.layouts else example


def _raise_first(faults: Iterable[Fault]) -> None:
    for fault in faults:
        raise fault


def _require_no_error(reference: Outcome) -> None:
    """On a call that the rule accepts, a slip of the reference must not pass for a refusal."""
    if reference.is_accident:
        raise Fault(FaultKind.ERROR, f"the reference raised {reference.refusal}")
    if reference.fault and reference.fault.kind not in (FaultKind.CRASH, FaultKind.HANG):
        raise Fault(FaultKind.ERROR, f"in the reference, {reference.fault}")


def _is_too_large(example: Example, rule: Inference) -> bool:
    usual = _SMALL if example.is_about_validity else LARGE
    most = 16 * max([usual, *(array.size for array in example.arrays)])
    shapes = ([int(size) for size in output.shape if size.is_Integer] for output in rule.outputs)
    return any(extent(shape) > most for shape in shapes)


def _expected(rule: Inference, standard: Outcome) -> Expected:
    if standard.outputs is not None:
        return [(array.shape, array.dtype) for array in standard.outputs]
    if any(not size.is_Integer for output in rule.outputs for size in output.shape):
        return None
    return [(tuple(map(int, output.shape)), output.dtype) for output in rule.outputs]
