"""The ways into Paddle."""

from typing import Any

import paddle
from paddle import _legacy_C_ops  # noqa: F401
from paddle.nn import functional  # noqa: F401

paddle.disable_signal_handler()  # it allocates, so after a corrupted heap it may wait for ever


def listed(result: Any) -> list[Any]:
    return list(result) if isinstance(result, list | tuple) else [result]


def eager(call: Any, inputs: Any, attrs: Any) -> Any:
    # Through DLPack an empty array would have strides that Paddle takes for a view's.
    tensors = [paddle.from_dlpack(x) if x.size else paddle.to_tensor(x) for x in inputs]
    return [x.numpy() for x in listed(call(*tensors, **attrs))]


def infer(call: Any, inputs: Any, attrs: Any, hidden: int) -> Any:
    """The first `hidden` inputs have sizes of -1."""
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program()):
            tensors = [
                paddle.static.data(f"x{at}", [-1] * x.ndim if at < hidden else x.shape, x.dtype)
                for at, x in enumerate(inputs)
            ]
            return [
                ([None if size == -1 else size for size in x.shape], x.dtype.name.lower())
                for x in listed(call(*tensors, **attrs))
            ]
    finally:
        paddle.disable_static()


def static(call: Any, inputs: Any, attrs: Any) -> Any:
    return infer(call, inputs, attrs, 0)


def dynamic(call: Any, inputs: Any, attrs: Any) -> Any:
    return infer(call, inputs, attrs, len(inputs))


def partly_dynamic(call: Any, inputs: Any, attrs: Any) -> Any:
    return infer(call, inputs, attrs, 1)


def kept(result: Any) -> Any:
    """Paddle 3 reduces to the shape [], where early Paddle and CINN have [1]."""
    return result if result.ndim else result.unsqueeze(0)


def bounds(starts: Any, ends: Any, axes: Any, strides: Any) -> Any:
    return axes or list(range(len(starts))), starts, ends, strides or [1] * len(starts)


def sections(sizes: Any) -> Any:
    """In CINN a list of one entry is a count."""
    return sizes[0] if len(sizes) == 1 else sizes
