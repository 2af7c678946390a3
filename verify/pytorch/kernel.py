"""The kernel, the fake function and the reference of an operator that `from_torch` made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ...ops import Input, Operator
from ...ops.calls import Call
from ...ops.declaration.signature import Slot
from ...reports.layouts import DENSE, differs_from_dense
from ...reports.records import Counterexample
from ..fuzzing.data import Example
from ..implementations.base import Expected, Implementation, observe, returned
from ..implementations.torch import Bound, TorchOp
from ..isolation.memory import Placement
from ..judging.outcomes import Outcome, Verdict
from ..sources.blame import is_users, place_of
from . import fakes
from .arguments import Arguments, Leaf, Operand, arguments_of
from .operator import TorchOperator
from .registry import BUILT_IN, takes_any_device
from .schemas import call_kernel, reseed
from .tensors import as_array, as_tensor, outputs_in

NO_RULE = cast(Operator, None)
"""What the shared machinery hands on to these implementations, which have their own operator."""
_INPUTS = {is_mutated: Input(mutated=is_mutated) for is_mutated in (False, True)}


class SchemaKernel(TorchOp):
    """It takes its arguments in the order of the schema, and has no rule."""

    is_launcher = False

    def __init__(self, operator: TorchOperator) -> None:
        super().__init__(operator.function)
        self.operator = operator
        self.inferences: dict[str, Outcome] = {}

    @cached_property
    def eager_fake(self) -> "SchemaKernel | None":
        """The fake function that the author wrote, as a kernel."""
        fake = self.operator.fake
        if fake is None or self.operator.schema.name.partition("::")[0] in BUILT_IN:
            return None
        return _EagerFake(replace(self.operator, function=fake))

    def follows_inputs(self, call: Call, function: Callable[..., Any]) -> list[bool] | None:
        """Says of each output of the operator or its body whether it is on its inputs' device."""
        is_for_any = takes_any_device(self.function)
        return fakes.follows_inputs(self.invoker(call, function), call) if is_for_any else None

    def arguments_of(self, call: Call) -> Arguments:
        return arguments_of(self.operator.parameters, call)

    def bind(self, call: Call, tensors: Sequence[Any], integers: Mapping[str, Any]) -> Bound:
        return bound(self.arguments_of(call), tensors, integers)

    def call(self, positional: list[Any], keywords: dict[str, Any]) -> list[Any]:
        """Every run of the kernel, to find calls or to judge them, comes through here."""
        result = call_kernel(self.function, positional, keywords)
        return outputs_in(result, has_numbers=self.operator.schema is not None)

    def probe(self, positional: list[Any], keywords: dict[str, Any]) -> list[Any]:
        """Is asked only whether the call is valid, and for the outputs' types."""
        return self.call(positional, keywords)

    def completed(self, found: Counterexample, verdict: Verdict) -> Counterexample:
        """Returns a counterexample with what only this kind of kernel knows of it."""
        return found

    def slots_of(self, operator: Operator, call: Call) -> Sequence[Slot]:
        """With no schema, any tensor may be stored to."""
        leaves = (x for x in self.arguments_of(call).leaves if isinstance(x.value, Operand))
        return [
            Slot(
                leaf.name, _INPUTS[leaf.parameter.is_mutated or not self.operator.schema], position
            )
            for position, leaf in enumerate(leaves)
        ]

    def layouts_of(self, operator: Operator, example: Example) -> dict[str, str]:
        names = self.arguments_of(example.call).operands
        laid = zip(names, example.arrays, example.layouts, strict=False)
        return {name: x for name, array, x in laid if x != DENSE and differs_from_dense(array, x)}


class _EagerFake(SchemaKernel):
    """It refuses unless only PyTorch's own operators can make it differ from the faked run."""

    def call(self, positional: list[Any], keywords: dict[str, Any]) -> list[Any]:
        eager, faked = set[tuple[int, int]](), set[tuple[int, int]]()
        own = place_of(self.function)

        def is_authors(filename: str) -> bool:
            is_generated = filename.startswith("<")  # as are the methods of PyTorch's dataclasses
            return (is_users(filename) and not is_generated) or filename == (own and own[0])

        with fakes.following(is_authors, faked):
            fakes.call_faked(self.function, positional, keywords)
        with _OnlyBuiltIn(), fakes.following(is_authors, eager):
            outputs = super().call(positional, keywords)
        if eager != faked:
            raise RuntimeError("it takes another branch on fake tensors")
        return outputs


class _OnlyBuiltIn(TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.namespace not in BUILT_IN:
            raise RuntimeError(f"{function} is not PyTorch's own")
        return function(*args, **kwargs or {})


class TorchReference(Implementation):
    """It gets dense copies. Its `mutated` are those that it wrote to."""

    role = "the reference"

    def __init__(self, operator: TorchOperator) -> None:
        self._operator = operator

    def run(
        self, operator: Operator, example: Example, placement: Placement, expected: Expected
    ) -> Outcome:
        arguments = arguments_of(self._operator.parameters, example.call)
        tensors = [as_tensor(array.copy()) for array in example.arrays]
        positional, keywords = bound(arguments, tensors, {})

        def attempt() -> Outcome:
            assert self._operator.reference is not None
            reseed()
            result = self._operator.reference(*positional, **keywords)
            outputs = outputs_in(result, has_numbers=self._operator.schema is not None)
            written = {
                name: as_array(tensor)
                for name, tensor, before in zip(
                    arguments.operands, tensors, example.arrays, strict=True
                )
                if tensor._version or as_array(tensor).tobytes() != before.tobytes()
            }
            return replace(returned(self.role, list(map(as_array, outputs))), mutated=written)

        return observe(self.role, attempt, NotImplementedError)


def bound(arguments: Arguments, tensors: Sequence[Any], integers: Mapping[str, Any]) -> Bound:
    """Returns what the function is called with. `integers` take the place of those so named."""
    given = iter(tensors)

    def real(leaf: Leaf) -> Any:
        if isinstance(leaf.value, Operand):
            return next(given)
        if leaf.parameter.kind == "constant" and leaf.value not in (None, "cpu"):
            return getattr(torch, leaf.value)
        return integers.get(leaf.name, leaf.value)

    positional, keywords = [], {}
    for parameter, value in zip(arguments.parameters, arguments.mapped(real).values, strict=True):
        value = list(value) if isinstance(value, tuple) else value
        value = parameter.value if parameter.kind == "pinned" else value
        if parameter.is_keyword:
            keywords[parameter.name] = value
        else:
            positional.append(value)
    return positional, keywords
