"""A PyTorch operator: its kernel, and the fake function that `torch.compile` takes shapes from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...ops import Data, Operator
from ...ops.calls import Call
from ...reports.layouts import DENSE
from ..fuzzing.data import Example
from ..judging.faults import Fault, FaultKind
from ..judging.outcomes import Outcome, Verdict
from ..pytorch.registry import is_torch_op
from ..pytorch.reproducers import reproducer
from ..pytorch.schemas import call_kernel, declared_writes, reseed
from ..pytorch.tensors import as_array, as_tensor, outputs_in, views_of
from .adapter import Adapter
from .subjects import Run

Bound = tuple[list[Any], dict[str, Any]]
"""A call's positional arguments, and its keywords."""


class TorchOp(Adapter):
    """`operator(*tensors, **attrs)`: a custom op, one of `torch.ops`, or a lambda that calls one.

    The kernel and the fake function must both refuse invalid calls, unless `validates` is False.
    """

    takes_strides = takes_mixed_dtypes = True

    def __init__(self, operator: Callable[..., Any], *, validates: bool = True) -> None:
        if not callable(operator):
            raise TypeError(f"expected a PyTorch operator, not {type(operator).__name__}")
        from ..pytorch import fakes

        fakes.warm_up()
        super().__init__()
        self.function, self.validates = operator, validates

    def bind(self, call: Call, tensors: Sequence[Any], integers: Mapping[str, Any]) -> Bound:
        """`tensors` has one for each input that is given. `integers` replace the call's own."""
        return call.arguments(tensors), call.plain_attrs

    def call(self, positional: list[Any], keywords: dict[str, Any]) -> list[Any]:
        """Returns the kernel's outputs."""
        return outputs_in(call_kernel(self.function, positional, keywords))

    def execute(self, run: Run) -> list[Data]:
        given = [x for x in zip(run.inputs, run.storages, strict=True) if x[0] is not None]
        tensors = [as_tensor(array, storage) for array, storage in given if array is not None]
        bound, has_drawn = self.bind(run.call, tensors, {}), reseed()
        undeclared = self._undeclared_writes(run, tensors, bound)
        with run.memory.poisoned_heap():
            outputs = self.call(*bound)
        for name, (after, before) in undeclared.items():
            if as_array(after).tobytes() != before.tobytes():
                problem = f"the kernel writes {name}, which its schema does not declare"
                raise Fault(FaultKind.BROKEN_SCHEMA, problem)
        run.observed.update(views=views_of(tensors, outputs), is_random=has_drawn())
        return list(map(as_array, outputs))

    def infer(self, example: Example) -> Outcome:
        from ..pytorch import fakes

        return fakes.infer(self.invoker(example.call), example, is_torch_op(self.function))

    def trace(self, operator: Operator, example: Example) -> Outcome:
        from ..pytorch import fakes

        names = [slot.name for slot in self.slots_of(operator, example.call)]
        return fakes.trace(
            self.invoker(example.call), example.call, names, is_torch_op(self.function)
        )

    def reproducer(self, operator: Operator, example: Example, verdict: Verdict) -> str:
        """A script cannot name a lambda, so its failure is replayed instead."""
        names = [slot.name for slot in self.slots_of(operator, example.call)]
        laid = replace(example, layouts=tuple(verdict.strided.get(name, DENSE) for name in names))
        return self.script(names, laid, verdict) if is_torch_op(self.function) else ""

    def script(self, names: Sequence[str], example: Example, verdict: Verdict) -> str:
        bind = partial(self.bind, example.call, integers={})
        return reproducer(self.function, bind, names, example, verdict, self.configs_for(example))

    def configs_for(self, example: Example) -> int | None:
        """Returns the number that picks its autotuners' configs, if it launches Triton kernels."""
        return None

    def invoker(self, call: Call, function: Callable[..., Any] | None = None) -> Callable[..., Any]:
        def invoke(tensors: Sequence[Any], integers: Mapping[str, Any]) -> Any:
            positional, keywords = self.bind(call, tensors, integers)
            return (function or self.function)(*positional, **keywords)

        return invoke

    def _undeclared_writes(
        self, run: Run, tensors: Sequence[Any], bound: Bound
    ) -> dict[str, tuple[Any, Data]]:
        """Returns the inputs that the rule lets the kernel write, but its schema does not."""
        declared = declared_writes(self.function, *bound)
        inputs = zip(
            self.slots_of(run.operator, run.call), tensors, run.example.arrays, strict=True
        )
        return {
            slot.name: (tensor, before)
            for slot, tensor, before in inputs
            if slot.spec.mutated and declared is not None and all(tensor is not x for x in declared)
        }
