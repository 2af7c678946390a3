"""Bounding the work of a case, and telling a kernel that is slow from one that never returns."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from ...codegen import ir
from ...ops.calls import Call
from ...shapes.symbolic.evaluate import evaluate
from ..judging.faults import FaultKind
from ..judging.outcomes import Verdict
from ..judging.trials import Trial
from .calls import Generator, extent
from .choices import Choices
from .data import LARGE, Example, fill

TOO_SLOW = "it was too much work"
_MOST_ITERATIONS = 1 << 26
_SMALL = 8
_NOTICEABLE_SECONDS = 0.2


class WorkLimit:
    def __init__(self, generator: Generator, trial: Trial) -> None:
        self._generator, self._trial = generator, trial
        self._slow: list[dict[str, int]] = []
        """The numbers that are not small, of each call that proved too slow."""

    def allows(self, call: Call) -> bool:
        """Returns False if the compute has too many iterations, or a smaller call was too slow."""
        if not self._slow and not self._may_be_heavy(call):
            return True
        numbers = self._generator.free_integers(call)
        if any(all(abs(numbers.get(x, 0)) >= slow[x] for x in slow) for slow in self._slow):
            return False
        # Neither a compute that raises, nor a loop that is as long as some value, can be counted.
        with suppress(Exception):
            trace = self._generator.trace(call)
            if trace and trace.program and self._generator.accepts(call):
                known = dict(call.split(self._generator.signature)[1])
                known |= {name: evaluate(size, known) for name, size in trace.output_sizes.items()}
                return _iterations(trace.program.body, known) <= _MOST_ITERATIONS
        return True

    def settled(self, example: Example, verdict: Verdict) -> tuple[Example, Verdict]:
        """Returns the case, discarded if it ran out of time for its size alone.

        The time of a finite kernel grows with the numbers of its call, so a call that is a little
        smaller takes long too. One that hangs is quick up to the very call at which it hangs.
        """
        if _hangs(verdict):
            if max(map(extent, example.call.shapes), default=0) > 16 * LARGE:
                return example, Verdict(discarded=TOO_SLOW)
            for step, smaller in enumerate(self._leading_up_to(example)):
                if _hangs(found := self._trial.judge(smaller)):
                    return smaller, found
                if step and found.seconds > _NOTICEABLE_SECONDS:  # the first may compile something
                    return example, self._too_slow(example.call)
            return example, verdict
        reference = verdict.reference
        is_slow = reference and reference.fault and reference.fault.kind == FaultKind.HANG
        if is_slow and verdict.fault is None and self._large_numbers(example.call):
            return example, self._too_slow(example.call)
        return example, verdict

    def _may_be_heavy(self, call: Call) -> bool:
        if self._trial.operator.statements.compute is None:
            return False
        numbers = self._generator.signature.numbers(call.attrs).values()
        is_small = all(abs(number) <= 4 * _SMALL for number in numbers if type(number) is int)
        return not is_small or max(map(extent, call.shapes), default=0) > 1 << 12

    def _too_slow(self, call: Call) -> Verdict:
        self._slow.append({x: abs(size) * 7 // 8 for x, size in self._large_numbers(call).items()})
        return Verdict(discarded=TOO_SLOW)

    def _large_numbers(self, call: Call) -> dict[str, int]:
        numbers = self._generator.free_integers(call).items()
        return {name: number for name, number in numbers if abs(number) > _SMALL}

    def _leading_up_to(self, example: Example) -> Iterator[Example]:
        """Yields calls like this one from the smallest up, with numbers that grow by a half."""
        call, calls, pick = example.call, [], Choices("slow")
        generator = Generator(self._generator.domain, most_elements=16 * LARGE)
        while large := self._large_numbers(call):
            call = generator.with_numbers(call, {x: size * 2 // 3 for x, size in large.items()})
            calls.append(call)
        for call in reversed(calls):
            if (
                found := generator.refit(call, pick, "any")
                if generator.accepts(example.call)
                else call
            ):
                arrays = fill(generator.domain.operator, found, pick, "distinct").arrays
                yield replace(example, call=found, arrays=arrays)


def _hangs(verdict: Verdict) -> bool:
    return verdict.fault is not None and verdict.fault.kind == FaultKind.HANG


def _iterations(block: ir.Block, numbers: Mapping[str, int]) -> int:
    """Takes each iteration of a loop to be as long as the middle one."""
    count = 1
    for statement in block:
        if isinstance(statement, ir.Loop):
            length = max(evaluate(ir.widened(statement.extent), numbers), 0)
            inner = {**numbers, statement.variable.name: length // 2}
            count += length and length * _iterations(statement.body, inner)
        elif isinstance(statement, ir.If):
            count += min(_iterations(x, numbers) for x in (statement.body, statement.otherwise)) - 1
    return count
