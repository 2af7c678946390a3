"""Trying one example of an operator that has no rule. Its kernel says which calls are valid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Self

from ...ops import Data
from ...reports.layouts import DENSE, EXPANDED
from ..fuzzing.data import Example
from ..implementations.base import OUT_OF_MEMORY, Implementation
from ..implementations.harness import Harness
from ..isolation.memory import SIDES, UNGUARDED
from ..judging.faults import Fault, FaultKind
from ..judging.judge import judge
from ..judging.layouts import described, judge_layouts
from ..judging.outcomes import Outcome, Verdict
from .arguments import Operand
from .fake_trial import FakeTrial
from .growth import Growth
from .hints import template_of
from .kernel import NO_RULE, SchemaKernel, TorchReference
from .narrowing import Narrowing
from .operator import FUZZ
from .schemas import is_aliasing
from .tolerance import UndeclaredTolerance

_ADVICE = "if callers never do that, say contiguous=True"


class TorchTrial:
    """`fuzz` judges everything on plain sizes. `fake` judges the fake alone, on symbols too."""

    def __init__(self, kernel: SchemaKernel, growth: Growth, check: str) -> None:
        self.kernel, self.operator, self.is_fuzz = kernel, kernel.operator, check == FUZZ
        self.seconds = 2 * growth.prober.patience
        """The CPU time that a kernel may take for one example."""
        self._reference = TorchReference(self.operator) if self.operator.reference else None
        self._harness = Harness(
            NO_RULE, [kernel, *filter(None, [self._reference, kernel.eager_fake])]
        )
        self._fake = FakeTrial(kernel, self._harness, growth, self.is_fuzz)
        self._stored_to: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._harness.__exit__()

    def judge(self, example: Example) -> tuple[Verdict, list[Verdict]]:
        """Returns what the example counts as, and a verdict for each of its faults."""
        verdict, before = Verdict(), self._harness.seconds_spent
        found = [replace(verdict, fault=fault) for fault in self._faults(example, verdict)]
        verdict.seconds = self._harness.seconds_spent - before
        return verdict, found

    def explained(self, example: Example, verdict: Verdict) -> Verdict:
        """Tells a crash that only a guard page caused as the overrun that it is."""
        assert verdict.fault is not None
        run = partial(
            self._harness.run, self.kernel, self.as_judged(example, verdict), self.seconds
        )
        if verdict.fault.kind == FaultKind.CRASH and not run(UNGUARDED).fault:
            for fault in filter(None, (run(x._replace(is_traced=True)).fault for x in SIDES)):
                return replace(verdict, fault=fault.retold(f"{described(verdict.strided)}{fault}"))
        return verdict

    def as_judged(self, example: Example, verdict: Verdict) -> Example:
        """Returns the example in the layouts that the verdict is about."""
        names, plain = self.kernel.arguments_of(example.call).operands, self._plain(example)
        usual = {**self.kernel.layouts_of(NO_RULE, plain), **verdict.strided}
        return replace(example, layouts=tuple(usual.get(x, DENSE) for x in names) * bool(usual))

    def _faults(self, example: Example, verdict: Verdict) -> Iterator[Fault]:
        runs = self._runs(plain := self._plain(example))
        if runs[0].refusal is not None and (layouts := self._layouts(example, plain)):
            # It may be one that needs these layouts.
            other = self.as_judged(example, Verdict(strided=layouts))
            if (others := self._runs(other))[0].refusal is None:
                example, plain, runs, verdict.strided = other, other, others, layouts
        last = verdict.kernel = runs[-1]
        # What it did to its inputs on the way to a refusal is outside its domain too.
        if last.fault and (self.is_fuzz or is_aliasing(last.fault)) and last.refusal is None:
            verdict.validity = "valid"
            yield last.fault
        elif last.refusal is not None and len(runs) == 1:
            verdict.validity, verdict.failed = "invalid", template_of(last.refusal)
            yield from self._fake.on_refused(plain, verdict, last)
        elif last.fault or not last.accepts:
            _discard(verdict, last)
        else:
            yield from self._of_valid(example, plain, runs, verdict)

    def _of_valid(
        self, example: Example, plain: Example, runs: list[Outcome], verdict: Verdict
    ) -> Iterator[Fault]:
        first, own = runs[0], self._tolerance(self.kernel, plain)
        verdict.validity = "valid"
        verdict.is_empty = not any(array.size for array in first.results.values())
        before = dict(zip(first.inputs, plain.arrays, strict=True))
        changed = (
            x for x, after in first.mutated.items() if after.tobytes() != before[x].tobytes()
        )
        self._stored_to.update(first.mutated if self.operator.schema else changed)
        yield from (of_fake := list(self._fake.on_valid(plain, verdict, first)))
        is_steady = self.is_fuzz and not first.is_random
        for fault in judge(*runs, against=Outcome(), tolerance=own):
            again = self._harness.run(self.kernel, plain, self.seconds)
            is_steady = not any(judge(again, against=first, tolerance=own))
            if fault.kind == FaultKind.UNWRITTEN or is_steady:
                yield fault
                return
        if self.is_fuzz and not is_steady:
            verdict.left_out = "its values are random, so they were not checked"
        faults_of = self._against_reference(plain, verdict) if is_steady else None
        yield from (of_values := list(faults_of(first) if faults_of else ()))
        if of_values or not (layouts := self._layouts(example, plain)):
            return
        others = self._runs(strided := self.as_judged(example, Verdict(strided=layouts)))
        if (last := others[-1]).is_silent or last.refusal is not None:
            return
        verdict.kernel, verdict.strided, verdict.layouts = last, layouts, [*layouts.values()]
        if not (last.fault or of_fake):
            yield from self._fake.on_valid(strided, verdict, last)
        if self.is_fuzz:
            dense = first if is_steady else Outcome()
            found = judge_layouts(others, dense, layouts, own, _ADVICE)
            # Two results may be far apart, and yet both near enough to the reference's.
            if last.fault or not faults_of or any(x for run in others for x in faults_of(run)):
                yield from islice(found, 1)

    def _runs(self, example: Example) -> list[Outcome]:
        if self.is_fuzz:
            return self._harness.run_twice(self.kernel, example, self.seconds)
        return [self._harness.run(self.kernel, example, self.seconds, UNGUARDED)]

    def _plain(self, example: Example) -> Example:
        """Returns the example with dense inputs, unless their types state other strides."""
        if not example.layouts:
            return example
        arguments = self.kernel.arguments_of(example.call)
        leaves = (leaf for leaf in arguments.leaves if isinstance(leaf.value, Operand))
        allowed = map(Narrowing(self.operator, arguments).layouts_of, leaves, example.arrays)
        return replace(example, layouts=tuple([*options, DENSE][0] for options in allowed))

    def _layouts(self, example: Example, plain: Example) -> dict[str, str]:
        """A tensor that is stored to must not overlap itself."""
        usual, laid = (self.kernel.layouts_of(NO_RULE, x) for x in (plain, example))
        return {
            name: layout
            for name, layout in laid.items()
            if layout != usual.get(name) and not (layout == EXPANDED and name in self._stored_to)
        }

    def _against_reference(
        self, example: Example, verdict: Verdict
    ) -> Callable[[Outcome], Iterator[Fault]] | None:
        """Returns the judge of a run's values, if the reference has an answer."""
        if self._reference is None:
            return None
        answer = self._harness.run(self._reference, replace(example, layouts=()), 2 * self.seconds)
        verdict.reference = answer
        if answer.is_accident:
            return lambda _: iter(
                [Fault(FaultKind.ERROR, f"the reference raised {answer.refusal}")]
            )
        if not answer.accepts or not answer.results:
            _discard(verdict, answer)
            return None
        tolerance = self._tolerance(self._reference, example, answer)
        return lambda run: judge(_like(run, answer), against=answer, tolerance=tolerance)

    def _tolerance(
        self, giver: Implementation, example: Example, answer: Outcome | None = None
    ) -> UndeclaredTolerance:
        def rerun(asked: Implementation, arrays: Sequence[Data]) -> list[Data]:
            other = replace(example, arrays=tuple(arrays))
            outcome = self._harness.run(asked, other, 2 * self.seconds)
            if outcome.fault or not outcome.accepts:
                return []
            return list((_like(outcome, answer) if answer else outcome).results.values())

        return UndeclaredTolerance(
            "summed",
            example.arrays,
            partial(rerun, giver),
            is_reference=answer is not None,
            is_between_runs=answer is None,
            stated=self.operator.tolerance,
            rerun_kernel=partial(rerun, self.kernel) if answer else None,
        )


def _like(run: Outcome, answer: Outcome) -> Outcome:
    """Returns those of a run's results that the reference has an answer for.

    A kernel that returns nothing fills the arguments which its reference may return.
    """
    outputs = run.outputs or []
    if not outputs and answer.outputs and not answer.mutated:
        return replace(run, outputs=list(run.mutated.values()), mutated={})
    kept = {name: run.mutated[name] for name in answer.mutated if name in run.mutated}
    return replace(run, outputs=outputs if answer.outputs else [], mutated=kept)


def _discard(verdict: Verdict, outcome: Outcome) -> None:
    verdict.validity = "discarded"
    if outcome.refusal is not None:
        verdict.discarded = f"{outcome.name} refused it: {template_of(outcome.refusal)}"
    elif outcome.fault is not None:
        verdict.discarded = f"{outcome.name} ended in a {outcome.fault.kind}"
    elif outcome.shortage not in ("", OUT_OF_MEMORY):
        verdict.discarded = "the sandbox was in trouble"
        verdict.doubt = f"{outcome.name} could not be run: {outcome.shortage}"
    else:
        verdict.discarded = outcome.excuse or outcome.shortage or f"{outcome.name} gave nothing"
        verdict.left_out = outcome.excuse and f"calls were passed over where {outcome.excuse}"
