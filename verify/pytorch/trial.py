"""Trying one example of an operator that has no rule. Its kernel says which calls are valid."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Self, cast

from ...ops import Data, Operator
from ...reports.layouts import DENSE, EXPANDED
from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import Expr
from ..fuzzing.data import Example
from ..implementations.base import OUT_OF_MEMORY, Implementation
from ..implementations.harness import Harness
from ..isolation.memory import SEALED, SIDES, UNGUARDED
from ..judging.faults import Fault, FaultKind
from ..judging.judge import judge, judge_inference
from ..judging.layouts import described, judge_layouts
from ..judging.outcomes import Outcome, Verdict
from ..judging.refusals import with_plain_values
from ..judging.symbolic import TraceBudget, judge_symbolic
from .arguments import Operand
from .growth import Growth, moved
from .hints import template_of
from .kernel import SchemaKernel, TorchReference
from .narrowing import Narrowing
from .operator import FUZZ
from .tolerance import UndeclaredTolerance

NO_FAKE = "there is no fake function"
_LACKS_FAKE = re.compile("no fake impl|^UnsupportedOperatorException")
_ABOUT_TYPES = re.compile(r"size|shape|dim|rank|type|\dD|length|numel|elements", re.IGNORECASE)
_ADVICE = "if callers never do that, say contiguous=True"
_MOST_LAX = 24


class TorchTrial:
    """`fuzz` judges everything on plain sizes. `fake` judges the fake alone, on symbols too."""

    seconds = 2.0
    """The CPU time that a kernel may take for one example."""

    def __init__(self, kernel: SchemaKernel, growth: Growth, check: str) -> None:
        self.kernel, self.operator, self._growth = kernel, kernel.operator, growth
        self.is_fuzz, self._budget = check == FUZZ, TraceBudget(8)
        self._reference = TorchReference(self.operator) if self.operator.reference else None
        # The harness only hands it on, to implementations that have their own.
        no_rule = cast(Operator, None)
        self._harness = Harness(no_rule, [kernel, *filter(None, [self._reference])])
        self._stored_to: set[str] = set()
        self._lax_tries = 0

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
            self._harness.run,
            self.kernel,
            example if verdict.strided else self._plain(example),
            self.seconds,
        )
        if verdict.fault.kind == FaultKind.CRASH and not run(UNGUARDED).fault:
            for fault in filter(None, (run(x._replace(is_traced=True)).fault for x in SIDES)):
                return replace(verdict, fault=fault.retold(f"{described(verdict.strided)}{fault}"))
        return verdict

    def _faults(self, example: Example, verdict: Verdict) -> Iterator[Fault]:
        plain = self._plain(example)
        runs = self._runs(plain)
        last = verdict.kernel = runs[-1]
        if last.fault and self.is_fuzz:
            verdict.validity = "valid"
            yield last.fault
        elif last.refusal is not None and len(runs) == 1:
            verdict.validity, verdict.failed = "invalid", template_of(last.refusal)
            yield from self._of_lax_fake(plain, verdict, last)
        elif not last.accepts:
            _discard(verdict, last)
        else:
            yield from self._of_valid(example, plain, runs, verdict)

    def _of_valid(
        self, example: Example, plain: Example, runs: list[Outcome], verdict: Verdict
    ) -> Iterator[Fault]:
        first = runs[0]
        verdict.validity = "valid"
        verdict.is_empty = not any(array.size for array in first.results.values())
        given = dict(zip(first.inputs, plain.arrays, strict=True))
        changed = (
            name for name, x in first.mutated.items() if x.tobytes() != given[name].tobytes()
        )
        self._stored_to.update(first.mutated if self.operator.schema else changed)
        yield from (of_fake := list(self._of_fake(plain, verdict, first)))
        if not (self.is_fuzz or of_fake) and self._budget.allows(plain.call):
            yield from self._of_symbols(plain, first)
        own = self._tolerance(self.kernel, plain)
        is_steady = self.is_fuzz and not first.is_random
        for fault in judge(*runs, against=Outcome(), tolerance=own):
            again = self._harness.run(self.kernel, plain, self.seconds)
            if fault.kind == FaultKind.UNWRITTEN or not any(
                judge(again, against=first, tolerance=own)
            ):
                yield fault
                return
            is_steady = False
        if self.is_fuzz and not is_steady:
            verdict.left_out = "its values are random, so they were not checked"
        faults_of = self._against_reference(plain, verdict) if is_steady else None
        yield from (of_values := list(faults_of(first) if faults_of else ()))
        layouts = self._layouts(example, plain)
        if layouts and not of_values:
            strided = replace(
                example,
                layouts=tuple(
                    layouts.get(x, y)
                    for x, y in zip(
                        first.inputs, plain.layouts or [DENSE] * len(given), strict=True
                    )
                ),
            )
            others = self._runs(strided)
            if (last := others[-1]).is_silent or last.refusal is not None:
                return
            verdict.kernel, verdict.strided, verdict.layouts = last, layouts, [*layouts.values()]
            for fault in () if last.fault or of_fake else self._of_fake(strided, verdict, last):
                yield fault.retold(f"{described(layouts)}{fault}")
            standard = first if is_steady else Outcome(inferred=first.types)
            others = others if is_steady else others[-1:]
            for fault in (
                judge_layouts(others, standard, layouts, own, _ADVICE) if self.is_fuzz else ()
            ):
                if last.fault or not faults_of or any(x for run in others for x in faults_of(run)):
                    yield fault  # and else both are near enough
                    return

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
        usual, laid = (self.kernel.layouts_of(cast(Operator, None), x) for x in (plain, example))
        return {
            name: layout
            for name, layout in laid.items()
            if layout != usual.get(name) and not (layout == EXPANDED and name in self._stored_to)
        }

    def _of_fake(self, example: Example, verdict: Verdict, run: Outcome) -> Iterator[Fault]:
        if self.operator.schema is None:
            return
        inference = self._harness.infer(self.kernel, example, 5 * self.seconds)
        if inference.shortage:
            verdict.doubt = f"its types could not be inferred: {inference.shortage}"
        elif not _LACKS_FAKE.search(inference.refusal or ""):
            yield from judge_inference(inference, run)
        elif self.is_fuzz:
            verdict.left_out = NO_FAKE
        else:
            yield Fault(
                FaultKind.DISAGREES, f"{NO_FAKE}, so torch.compile cannot trace the operator"
            )

    def _of_symbols(self, example: Example, run: Outcome) -> Iterator[Fault]:
        arguments = self.kernel.arguments_of(example.call)

        def can_vary(formula: Expr, branches: Sequence[Expr]) -> bool:
            directions, now = (
                self._growth.directions(arguments, is_firm=False),
                evaluate(formula, arguments.numbers),
            )
            return any(
                min(other.sizes.values()) >= min(2, *arguments.sizes.values())
                and evaluate(formula, other.numbers) != now
                and all(holds(branch, other.numbers) for branch in branches)
                and self._growth.prober.ask(other)
                for direction in directions
                for other in (moved(arguments, direction, steps) for steps in (1, 2, 4, -1))
            )

        traced = self._harness.trace(self.kernel, example, 5 * self.seconds)
        for fault in judge_symbolic(traced, run, can_vary):
            self._budget.is_unlimited = True
            yield fault

    def _of_lax_fake(self, example: Example, verdict: Verdict, run: Outcome) -> Iterator[Fault]:
        """A fake that accepts too much only defers the error, so by default that is a remark."""
        self._lax_tries += not self.operator.is_strict
        if self.operator.schema is None or self._lax_tries > _MOST_LAX:
            return
        inference = self._harness.infer(self.kernel, example, 5 * self.seconds)
        if not inference.accepts or not self._refuses_types(example, str(run.refusal)):
            return
        if self.operator.is_strict:
            yield from judge_inference(inference, run)
        else:
            verdict.left_out = "the fake function accepts calls that the kernel refuses"
            verdict.left_out += " (with strict=True that is a fault)"
            self._lax_tries = _MOST_LAX

    def _refuses_types(self, example: Example, refusal: str) -> bool:
        """Whether a refusal is shown to be of what a fake can see, and not of the values."""
        run = partial(self._harness.run, self.kernel, seconds=self.seconds)
        has_no_position = any(x.dtype.kind in "iu" for x in example.arrays) and not all(
            x.size for x in example.arrays
        )
        if has_no_position or "not implemented for" in refusal:  # another device may have it
            return False
        if any(run(other).refusal != refusal for other in with_plain_values(example)):
            return False
        return (
            bool(_ABOUT_TYPES.search(refusal)) or run(example, placement=SEALED).refusal == refusal
        )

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
