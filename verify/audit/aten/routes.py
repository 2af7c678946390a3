"""The ways to run a call. A finding's script gets a copy of those that it uses.

An input is a dtype, a shape, its strides unless it is dense, and its elements.
"""

from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv


def blank(dtype: Any, shape: Any, strides: Any, elements: Any, device: str = "cpu") -> Any:
    if strides is None:
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)


def filled(dtype: Any, shape: Any, strides: Any, elements: Any) -> Any:
    dense = torch.as_tensor(elements, dtype=dtype).view(shape)
    return blank(dtype, shape, strides, elements).copy_(dense)


def described(call: Any, tensors: Any) -> Any:
    """Returns the facts of each output. None is a number that depends on the elements."""

    def known(numbers: Any) -> Any:
        return [x if isinstance(x, int) else x.node.hint for x in numbers]

    def facts(x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return {"presence": x is not None}
        shape, memory = known(x.shape), x.untyped_storage()._cdata
        found = {"presence": True, "rank": x.ndim, "shape": shape, "dtype": x.dtype}
        if all(shape):  # the stride of an axis of size 1 means nothing
            found["strides"] = [s if n > 1 else None for s, n in zip(known(x.stride()), shape)]  # noqa: B905
            found["aliasing"] = [memory == given.untyped_storage()._cdata for given in tensors]
        return found

    return [facts(x) for x in torch.utils._pytree.tree_leaves(call(*tensors))]


def cpu(call: Any, inputs: Any) -> Any:
    return described(call, [filled(*x) for x in inputs])


def meta(call: Any, inputs: Any) -> Any:
    return described(call, [blank(*x, "meta") for x in inputs])  # type: ignore[call-arg]


def fake(call: Any, inputs: Any) -> Any:
    with FakeTensorMode(shape_env=ShapeEnv(), allow_fallback_kernels=False):
        return described(call, [blank(*x) for x in inputs])


def symbolic(call: Any, inputs: Any) -> Any:
    mode = FakeTensorMode(shape_env=ShapeEnv(duck_shape=False), allow_fallback_kernels=False)
    tensors = [mode.from_tensor(blank(*x), static_shapes=False) for x in inputs]
    with mode, enable_python_dispatcher():
        return described(call, tensors)


def difference(stated: Any, actual: Any, facts: Any) -> Any:
    """Returns the first of these facts that differs, its output's position, and both values."""
    if len(stated) != len(actual):
        return "count", 0, len(stated), len(actual)
    for fact in facts:
        for position, (said, given) in enumerate(zip(stated, actual, strict=True)):
            one, other = said.get(fact), given.get(fact)
            pairs = zip(one, other) if type(one) is type(other) is list else [(one, other)]  # noqa: B905
            if any(None not in pair and pair[0] != pair[1] for pair in pairs):
                return fact, position, one, other
    return None
