"""The ways into PyTorch."""

from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch.jit import _shape_functions as shape_functions  # noqa: F401


def listed(result: Any) -> list[Any]:
    return list(result) if isinstance(result, list | tuple) else [result]


def types_in(result: Any) -> Any:
    return [(list(x.shape), str(x.dtype).removeprefix("torch.")) for x in listed(result)]


def eager(call: Any, inputs: Any, attrs: Any) -> Any:
    # NumPy gives an empty array strides of 0, which no tensor made by PyTorch would have.
    tensors = [torch.from_numpy(x) if x.size else blank(x, "cpu") for x in inputs]
    return [x.numpy() for x in listed(call(*tensors, **attrs))]


def blank(array: Any, device: str) -> Any:
    return torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), device=device)


def meta(call: Any, inputs: Any, attrs: Any) -> Any:
    return types_in(call(*(blank(x, "meta") for x in inputs), **attrs))


def fake(call: Any, inputs: Any, attrs: Any) -> Any:
    with fake_tensor.FakeTensorMode():
        return types_in(call(*(blank(x, "cpu") for x in inputs), **attrs))


def shape_function(call: Any, inputs: Any, attrs: Any) -> Any:
    return [(call(*(list(x.shape) for x in inputs), **attrs), None)]
