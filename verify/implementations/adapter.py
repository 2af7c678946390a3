"""What the adapters share, and choosing among them for each call."""

import inspect
from collections.abc import Callable, Sequence
from itertools import zip_longest
from traceback import walk_stack
from typing import Any

from ...ops import Data, Operator
from ...ops.calls import Call
from ...ops.declaration.operator import invoke
from ..fuzzing.data import Example
from ..isolation.sandbox import on_new_thread
from ..judging.faults import Fault, FaultKind, TooLargeError, Unsupported
from ..judging.outcomes import Outcome
from ..sources.blame import blame
from .arguments import WatchedArray, wrapped_size
from .base import observe
from .subjects import Run, Subject

Arguments = Callable[..., Sequence[Any]]
_CANNOT_HOLD = "the kernel's arguments cannot hold a size or a number"


class Adapter(Subject):
    def __init__(self) -> None:
        frames = (frame for frame, _ in walk_stack(inspect.currentframe()))
        maker = next(x for x in frames if x.f_globals.get("__package__") != __package__)
        self.made_at = maker.f_code.co_filename, maker.f_lineno
        """The author's own line, for a failure to point at."""


class BufferKernel(Adapter):
    """A kernel that fills buffers which its caller has sized, so it gets valid calls only."""

    is_native = True

    def __init__(self, arguments: Arguments | None) -> None:
        if arguments is not None and not callable(arguments):
            raise TypeError("`arguments` must be a function, as in `lambda out, x: (x, out)`")
        super().__init__()
        self._arguments, self.takes_strides = arguments, arguments is not None

    def usual_arguments(self, run: Run, outputs: list[Data]) -> Sequence[Any]:
        raise NotImplementedError

    def launch(self, run: Run, arguments: Sequence[Any]) -> None:
        raise NotImplementedError

    def execute(self, run: Run) -> list[Data]:
        if run.expected is None:
            raise Unsupported("only a reference can size an output that depends on values")
        outputs = run.outputs()
        if self._arguments is None:
            arguments = self.usual_arguments(run, outputs)
        else:
            arguments = _own_arguments(self._arguments, run, outputs)
        on_new_thread(self.launch, run, arguments)
        return outputs


def _own_arguments(function: Arguments, run: Run, outputs: list[Data]) -> Sequence[Any]:
    """Passes over a call that the arguments cannot describe, by its strides or by its sizes."""
    inputs = [
        array if array is None or storage is None else array.view(WatchedArray)
        for array, storage in zip_longest(run.inputs, run.storages)
    ]
    out = outputs[0] if len(outputs) == 1 else outputs
    arguments = consult("`arguments`", function, [out, *inputs], run.call)
    if not isinstance(arguments, list | tuple):
        raise Fault(FaultKind.ERROR, "`arguments` must return a tuple")
    # Strides that are handed on whole are read here.
    arguments = [list(value) if isinstance(value, tuple) else value for value in arguments]
    if not all(array.is_described for array in inputs if isinstance(array, WatchedArray)):
        raise Unsupported("the kernel is not told of these strides")
    if wrapped_size(arguments, [array for array in (*run.inputs, *outputs) if array is not None]):
        raise TooLargeError(_CANNOT_HOLD)
    return arguments


class Dispatch(Adapter):
    """`choose(*arrays, **attrs)` returns the adapter for a call, or None to pass over the call.

    This is for a kernel that has a build for each dtype or rank, or serves only some calls.
    """

    takes_strides = is_native = True

    def __init__(self, choose: Callable[..., Subject | None], *, alignment: int = 1) -> None:
        super().__init__()
        self._choose, self.alignment = choose, alignment

    def execute(self, run: Run) -> Any:
        chosen = self._chosen(run.inputs, run.call)
        is_dense = all(storage is None for storage in run.storages)
        if not (chosen.is_native if run.example.is_aliased else chosen.takes_strides or is_dense):
            raise Unsupported("this kernel cannot be given such inputs")
        return chosen.execute(run)

    def infer(self, example: Example) -> Outcome:
        choice = example.arguments, example.call
        return observe(self.role, lambda: self._chosen(*choice).infer(example))

    def trace(self, operator: Operator, example: Example) -> Outcome:
        choice = example.arguments, example.call
        return observe(self.role, lambda: self._chosen(*choice).trace(operator, example))

    def _chosen(self, inputs: Sequence[Data | None], call: Call) -> Subject:
        chosen = consult("choosing the kernel", self._choose, inputs, call)
        if chosen is None:
            raise Unsupported("no kernel serves this call")
        if not isinstance(chosen, Subject):
            raise Fault(
                FaultKind.ERROR, f"Dispatch needs an adapter or None, not {type(chosen).__name__}"
            )
        if chosen.alignment > self.alignment:
            raise Fault(
                FaultKind.ERROR, f"this kernel needs Dispatch(..., alignment={chosen.alignment})"
            )
        return chosen


def consult(what: str, function: Callable[..., Any], arrays: Sequence[Any], call: Call) -> Any:
    """Calls the author's glue. A mistake there is not the kernel's refusal."""
    try:
        return invoke(function, arrays, call.plain_attrs)
    except (Unsupported, Fault):
        raise
    except Exception as error:
        if isinstance(error, OverflowError) and "out of bounds for" in str(error):
            raise TooLargeError(_CANNOT_HOLD) from None  # as from np.int32(size)
        raise Fault(FaultKind.ERROR, f"{what} raised {blame(error)}") from None
