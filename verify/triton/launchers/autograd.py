"""Functions with a backward of their own. The gradients that PyTorch computes can be any."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import torch

from ....shapes.rules.size import same_sizes
from ...exploration.integers import untraced
from .layouts import Layout
from .operations import MODELS
from .paths import abandon, require, unknown_integer
from .tensors import unwrapped, wrapped
from .views import View, new, views_in

_serial = count()


class _Needs(Sequence[bool]):
    """Each entry is decided only when it is read, since that may cost a path."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self._inputs = inputs

    def __len__(self) -> int:
        return len(self._inputs)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return _Needs(self._inputs[key])
        return type(view := self._inputs[key]) is View and untraced(view.needs_gradient)()

    def __eq__(self, other: object) -> bool:
        return tuple(self) == other


class Context:
    """Stands for `ctx`."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self.needs_input_grad = _Needs(inputs)
        self.saved_tensors: tuple[Any, ...] = ()
        self.materialize_grads = True
        self.non_differentiable: list[View] = []

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def save_for_forward(self, *tensors: Any) -> None:
        pass

    def mark_dirty(self, *tensors: Any) -> None:
        pass

    def mark_non_differentiable(self, *tensors: Any) -> None:
        self.non_differentiable += unwrapped(tensors)

    def set_materialize_grads(self, value: bool) -> None:
        self.materialize_grads = value


@dataclass(eq=False)
class _Call:
    backward: Callable[..., Any] | None
    context: Context
    inputs: Sequence[Any]
    outputs: list[Any] = field(default_factory=list)
    serial: int = field(default_factory=lambda: next(_serial))


def differentiable(
    forward: Callable[[Context], Any], backward: Callable[..., Any] | None, args: Sequence[Any]
) -> Any:
    """Runs a forward function, and lets its outputs remember the backward one."""
    inputs = unwrapped(list(args))
    call = _Call(backward, Context(inputs), inputs)
    with torch.no_grad():
        result = forward(call.context)
    leaves = frozenset(x for view in views_in(inputs) for x in view.leaves)
    for output in views_in(unwrapped(result)) if torch.is_grad_enabled() else ():
        output.leaves |= leaves
    tracked = [view for view in views_in(inputs) if view.requires_grad]
    if not tracked or not torch.is_grad_enabled():
        return result
    history = (*dict.fromkeys(earlier for view in tracked for earlier in view.history), call)
    for view in tracked:
        view.uses += 1
    for output in unwrapped(list(result) if isinstance(result, tuple) else [result]):
        is_tracked = type(output) is View and output not in call.context.non_differentiable
        if is_tracked and (output.known_dtype is None or output.dtype.is_floating_point):
            output = output.alias()
            output.requires_grad, output.history = True, history
        call.outputs.append(output)
    return wrapped(tuple(call.outputs) if isinstance(result, tuple) else call.outputs[0])


def apply(function: Any, *args: Any, **options: Any) -> Any:
    """Stands for `Function.apply`."""

    def forward(context: Context) -> Any:
        if function.setup_context is torch.autograd.Function.setup_context:
            return function.forward(context, *args, **options)
        result = function.forward(*args, **options)
        function.setup_context(context, args, result)
        return result

    return differentiable(forward, function.backward, args)


def _listed(tensors: Any) -> list[Any]:
    return unwrapped(list(tensors) if isinstance(tensors, list | tuple) else [tensors])  # type: ignore[no-any-return]


class _Gradients:
    """Runs the backward functions on which some tensors depend, the last one first."""

    def __init__(self, outputs: Any, given: Any) -> None:
        roots = _listed(outputs)
        self._direct: dict[View, list[View]] = {}
        self._all: list[View] = []
        seeds = [None] * len(roots) if given is None else _listed(given)
        for root, seed in zip(roots, seeds, strict=True):
            require(root.requires_grad, "the tensor does not require a gradient")
            if seed is None:
                require(root.known_shape is None or root.count == 1, "a gradient must be given")
                seed = root if root.known_shape is None else MODELS["ones_like"](root)
            elif root.known_shape is not None:
                require(same_sizes(root.shape, seed.shape), "the gradient has another shape")
            self._add(root, seed)
        self.calls = sorted({x for root in roots for x in root.history}, key=lambda x: -x.serial)
        for call in self.calls:
            self._run(call)

    def _add(self, view: View, gradient: View) -> None:
        if view.known_dtype is not None:
            gradient = MODELS["to"](gradient, view.dtype) if gradient.known_shape else gradient
        self._direct.setdefault(view, []).append(gradient)
        self._all.append(gradient)

    def of(self, view: View) -> View | None:
        direct = self._direct.get(view, [])
        if len(direct) == 1 and view.uses <= 1:
            return direct[0]
        if not direct and not view.uses:
            return None

        def arrange(name: str) -> Layout:
            names = (f"{name}.stride({axis})" for axis in range(view.rank))
            steps = tuple(unknown_integer(x, 0, lambda stride: stride >= 0) for x in names)
            return Layout(steps, steps)

        return new("gradient", view.shape, view.dtype, self._all, arrange, is_input=True)

    def _run(self, call: _Call) -> None:
        if call.backward is None:
            abandon("cannot follow the gradient of an operator that has no backward function")
        given = [self.of(x) if type(x) is View else None for x in call.outputs]
        for position, output in enumerate(call.outputs if call.context.materialize_grads else ()):
            if type(output) is View and given[position] is None:
                given[position] = new("zeros", output.shape, output.dtype)
        with torch.no_grad():
            found = _listed(call.backward(call.context, *wrapped(given)))
        for view, gradient in zip(call.inputs, found, strict=False):
            if type(view) is View and view.requires_grad and type(gradient) is View:
                self._add(view, gradient)


def grad(outputs: Any, inputs: Any, grad_outputs: Any = None, *_: Any, **__: Any) -> Any:
    """Stands for `torch.autograd.grad`."""
    gradients = _Gradients(outputs, grad_outputs)
    return wrapped(tuple(map(gradients.of, _listed(inputs))))


def backward(tensors: Any, grad_tensors: Any = None, *_: Any, **options: Any) -> None:
    """Stands for `torch.autograd.backward`, and for a tensor's method."""
    gradients = _Gradients(tensors, options.get("gradient", grad_tensors))
    inputs = (view for call in gradients.calls for view in views_in(call.inputs))
    for view in (x for x in inputs if x.requires_grad and not x.history):
        view.attributes["grad"] = wrapped(gradients.of(view))
