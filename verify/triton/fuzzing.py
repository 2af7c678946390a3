"""A launcher as the fuzzer runs it: in Triton's interpreter, on watched memory."""

import linecache
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any
from zlib import crc32

from torch.utils._pytree import tree_leaves

from ...ops import Data
from ...ops.calls import Call
from ...reports.layouts import NOT_A_NUMBER
from ...reports.records import Counterexample
from ..fuzzing.data import Example
from ..implementations.subjects import Run
from ..isolation.memory import SIDES
from ..judging.outcomes import Verdict
from ..pytorch import fakes
from ..pytorch.kernel import SchemaKernel
from ..pytorch.operator import TorchOperator
from ..pytorch.tensors import as_tensor
from .interpreter.launching import call_checked, interpreting, launching_in
from .interpreter.watch import Watch, place_of

_STEPS, _STEPS_IF_TINY, _TINY = 200, 1500, 64
"""A step takes about 0.3 ms. Some kernels take many on any call, so tiny calls are allowed more."""


class LauncherKernel(SchemaKernel):
    is_launcher = True

    def __init__(self, operator: TorchOperator) -> None:
        super().__init__(operator)
        self._poison, self._last = NOT_A_NUMBER, Watch()

    def execute(self, run: Run) -> list[Data]:
        """A second run has other garbage, so a result that rests on any is not the same."""
        placement = run.memory.placement
        self._poison = placement.poison if placement == SIDES[1] else NOT_A_NUMBER
        outputs = super().execute(run)
        is_conclusive = not self._last.allocations.may_have_read_garbage
        run.observed.update(setting=self._last.setting, is_conclusive=is_conclusive)
        return outputs

    def call(self, positional: list[Any], keywords: dict[str, Any]) -> list[Any]:
        sizes = [getattr(leaf, "shape", ()) for leaf in tree_leaves([positional, keywords])]
        steps = _STEPS if any(prod(shape) > _TINY for shape in sizes) else _STEPS_IF_TINY
        watch = self._last = Watch(steps, poison=self._poison)
        watch.is_hasty = True
        with interpreting(watch, _configs([positional, keywords])):
            outputs: list[Any] = call_checked(watch, super().call, [positional, keywords])
        return outputs

    def configs_for(self, example: Example) -> int:
        return _configs(self.bind(example.call, list(map(as_tensor, example.arrays)), {}))

    def probe(self, positional: list[Any], keywords: dict[str, Any]) -> list[Any]:
        """No kernel runs, unless the launcher misses what one would have written."""
        with interpreting(watch := Watch(0, poison=0)):
            try:
                return super().call(positional, keywords)
            except Exception:
                if not watch.launches:
                    raise
        return self.call(positional, keywords)

    def invoker(self, call: Call, function: Callable[..., Any] | None = None) -> Callable[..., Any]:
        invoke = super().invoker(call, function)

        def on_fake_tensors(tensors: Sequence[Any], integers: Mapping[str, Any]) -> Any:
            if function not in (None, self.function) or self.operator.schema is None:
                raise NotImplementedError("the proofs follow a launcher's branches")
            with launching_in(Watch(0)):
                return invoke(tensors, integers)

        return on_fake_tensors

    def follows_inputs(self, call: Call, function: Callable[..., Any]) -> list[bool] | None:
        invoke = super().invoker(call, function)

        def on_a_gpu(tensors: Sequence[Any], integers: Mapping[str, Any]) -> Any:
            with launching_in(Watch(0), tensors="meta"):
                return invoke(tensors, integers)

        return fakes.follows_inputs(on_a_gpu, call)

    def completed(self, found: Counterexample, verdict: Verdict) -> Counterexample:
        setting = verdict.kernel.setting if verdict.kernel else ""
        found = replace(found, problem=setting + found.problem)
        if verdict.fault is None or (line := verdict.fault.line) is None:
            return found
        return replace(found, place=place_of(*line), statement=linecache.getline(*line).strip())


def _configs(arguments: Any) -> int:
    """They go by the sizes, so that other layouts and values are summed in one order."""
    return crc32(repr([getattr(leaf, "shape", ()) for leaf in tree_leaves(arguments)]).encode())
