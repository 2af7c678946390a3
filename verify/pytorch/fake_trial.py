"""Judging an operator's fake function by what its kernel did with an example."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...reports.layouts import strides_of
from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import Expr
from ..fuzzing.data import Example
from ..implementations.harness import Harness
from ..isolation.memory import SEALED, UNGUARDED
from ..judging.faults import Fault, FaultKind
from ..judging.judge import judge_inference
from ..judging.layouts import described
from ..judging.outcomes import Outcome, Verdict, output_names
from ..judging.refusals import with_plain_values
from ..judging.symbolic import SymbolicTrial
from .arguments import Arguments
from .growth import Growth, moved
from .hints import stem_of
from .kernel import NO_RULE, SchemaKernel
from .reproducers import ELSEWHERE

NO_FAKE = "there is no fake function"
_LAX = "the fake function accepts calls that the kernel refuses (with strict=True that is a fault)"
_NOT_THE_AUTHORS = (
    "an operator of PyTorch's own, in the fake function, gives a wrong type or layout when faked"
)
_LACKS_FAKE = re.compile("no fake impl|^UnsupportedOperatorException")
_ABOUT_TYPES = re.compile(r"size|shape|dim|rank|type|\dD|length|numel", re.IGNORECASE)
_SECONDS, _MOST_LAX = 10.0, 24


class FakeTrial:
    def __init__(
        self, kernel: SchemaKernel, harness: Harness, growth: Growth, is_fuzz: bool
    ) -> None:
        """The `fake` check has the runs on symbols, and `fuzz` goes without."""
        self._kernel, self._operator, self._harness = kernel, kernel.operator, harness
        self._growth, self._is_fuzz = growth, is_fuzz
        self._symbolic, self._lax_tries = SymbolicTrial(), 0
        self._devices: dict[object, list[bool] | None] = {}

    def on_valid(self, example: Example, verdict: Verdict, run: Outcome) -> Iterator[Fault]:
        if self._operator.schema is None:
            return
        inference = self._inferred(example)
        if inference.shortage:
            verdict.doubt = f"its types could not be inferred: {inference.shortage}"
        elif _LACKS_FAKE.search(inference.refusal or "") and self._is_fuzz:
            verdict.left_out = NO_FAKE
        elif _LACKS_FAKE.search(inference.refusal or ""):
            yield Fault(FaultKind.DISAGREES, f"{NO_FAKE}, so torch.compile cannot trace it")
        elif faults := list(judge_inference(inference, run)):
            if inference.accepts and self._is_right_eagerly(example, run):
                verdict.left_out = _NOT_THE_AUTHORS
            else:
                yield from (x.retold(f"{described(verdict.strided)}{x}") for x in faults)
        elif not (self._is_fuzz or self._kernel.layouts_of(NO_RULE, example)):
            yield from self._on_symbols(example, run)
            yield from self._on_another_device(example)

    def on_refused(self, example: Example, verdict: Verdict, run: Outcome) -> Iterator[Fault]:
        """A fake that accepts too much only defers the error, so by default that is a remark."""
        self._lax_tries += not self._operator.is_strict
        if self._operator.schema is None or self._lax_tries > _MOST_LAX:
            return
        inference = self._inferred(example)
        if not inference.accepts or not self._refuses_types(example, str(run.refusal)):
            return
        if self._operator.is_strict:
            yield from judge_inference(inference, run)
        else:
            verdict.left_out, self._lax_tries = _LAX, _MOST_LAX

    def _inferred(self, example: Example) -> Outcome:
        """It sees no elements, so one answer serves all the cases of a call, in both checks."""
        key = repr([example.call, *map(strides_of, example.arrays, example.layouts)])
        if (known := self._kernel.inferences.get(key)) is None or known.is_silent or known.fault:
            self._kernel.inferences[key] = self._harness.infer(self._kernel, example, _SECONDS)
        return self._kernel.inferences[key]

    def _is_right_eagerly(self, example: Example, run: Outcome) -> bool:
        """Whether the fake function agrees with the kernel when it is given real tensors."""
        if (eager := self._kernel.eager_fake) is None:
            return False
        answer = self._harness.run(eager, example, _SECONDS, UNGUARDED)
        return answer.accepts and not any(
            judge_inference(replace(answer, outputs=None, inferred=answer.types), run)
        )

    def _on_symbols(self, example: Example, run: Outcome) -> Iterator[Fault]:
        arguments = self._kernel.arguments_of(example.call)
        trace = partial(self._harness.trace, self._kernel, example, _SECONDS)
        can_vary = partial(self._can_vary, arguments)
        return self._symbolic.faults(example.call, arguments.numbers, trace, run, can_vary)

    def _on_another_device(self, example: Example) -> Iterator[Fault]:
        """On the CPU, a tensor that was made with no device is beside the inputs by chance."""
        arguments, prober = self._kernel.arguments_of(example.call), self._growth.prober
        if not (arguments.operands and (said := prober.follows_inputs(arguments, False))):
            return
        key = arguments.form, prober.ask(arguments).path, tuple(said)
        if key not in self._devices:
            self._devices[key] = prober.follows_inputs(arguments, True)
        names, devices = output_names(len(said)), self._devices[key] or ()
        for position, (stated, actual) in enumerate(zip(said, devices, strict=False)):
            if stated != actual and prober.follows_inputs(arguments, True) == devices:
                places = ("on the CPU", "on that device")
                fault = Fault(
                    FaultKind.DISAGREES,
                    f"if the inputs are on another device, the fake function says "
                    f"{names[position]} is {places[stated]}, but the kernel's is {places[actual]}",
                )
                fault.symptom, fault.elements = ELSEWHERE, (position, np.array(actual))
                yield fault

    def _can_vary(self, arguments: Arguments, formula: Expr, branches: Sequence[Expr]) -> bool:
        now, sizes = evaluate(formula, arguments.numbers), arguments.sizes
        # Where a size has a bound, one step may be all that it can take.
        alike = ({name: 1 for name in sizes if sizes[name] == size} for size in sizes.values())
        ways = [*self._growth.directions(arguments), *alike, *({name: 1} for name in sizes)]
        return any(
            all(other.sizes[name] >= min(2, size) for name, size in sizes.items())
            and all(holds(branch, other.numbers) for branch in branches)
            and evaluate(formula, other.numbers) != now
            # A list cannot have a symbolic length.
            and (reply := self._growth.prober.ask(other))
            and len(reply.outputs) == len(self._growth.prober.ask(arguments).outputs)
            for other in (moved(arguments, way, steps) for way in ways for steps in (1, 2, 4, -1))
        )

    def _refuses_types(self, example: Example, refusal: str) -> bool:
        """Whether a refusal is shown to be of what a fake can see, and not of the values."""
        arrays, run = example.arrays, partial(self._harness.run, self._kernel, seconds=_SECONDS)
        if any(x.dtype.kind in "iu" for x in arrays) and not all(x.size for x in arrays):
            return False  # no position lies within an empty axis
        if "not implemented for" in refusal:
            return False  # another device may have that dtype
        others = (run(other).refusal or "" for other in with_plain_values(example))
        if any(stem_of(other) != stem_of(refusal) for other in others):
            return False
        # A complaint about a shape may follow work on the elements, or print them.
        is_about_types = _ABOUT_TYPES.search(refusal) and not refusal.startswith("ValueError")
        return bool(is_about_types) or run(example, placement=SEALED).refusal == refusal
