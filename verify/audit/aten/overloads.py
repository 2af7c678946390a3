"""What an overload is to the audit: left out, public or internal, and whose calls lead to it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import torch

from ...pytorch.operator import TorchOperator
from ...pytorch.parameters import REQUIRED, from_schema

_LEFT_OUT = {
    "it touches files, devices or the state of the process": r"from_file|_print|pin_memory|pinned"
    r"|record_stream|cudnn|cufft|cuda|miopen|mps|vulkan|xla|nnpack|fbgemm|overrideable|_to_cpu"
    r"|^_backward$|retain|requires_grad|set_data|_dual|fw_primal|_batch_dim|_lazy_clone",
    "it is for tensors that are not plain and strided": r"sparse|nested|jagged|mkldnn|coalesce"
    r"|^_?(c?col_|c?row_)?(indices|values)(_copy)?$|^(de)?quantize|_quantized|^quantized|^q_"
    r"|_spdiags|smm|sspaddmm|zerotensor",
    "it only serves PyTorch's tests and assertions": r"^_test_|_foobar|assert|constrain|dep_token"
    r"|_validate|_check_errors|^_debug",
}
_KERNELS = ("CPU", "CompositeImplicitAutograd", "CompositeExplicitAutograd")
_KERNELS += ("CompositeExplicitAutogradNonFunctional",)  # type: ignore[assignment]
_INTERNAL = re.compile(r"^_(?!_|foreach|upsample)|^(native|slow|thnn)_|_(backward|forward|jvp)")
_MARKS = re.compile(
    r"^_?(native_|safe_)?|_(dense_)?backward.*|_forward.*|_kernel|_interface|_legit"
)
_CALLERS = {
    "_fft_r2c": "fft_rfftn",
    "_fft_c2r": "fft_irfftn",
    "_fft_c2c": "fft_fftn",
    "_to_copy": "to",
    "_scaled_dot_product_flash_attention_for_cpu": "scaled_dot_product_attention",
    "_embedding_bag_per_sample_weights": "embedding_bag",
    "_slow_conv2d": "thnn_conv2d",
    "_trilinear": "bilinear",
    "grid_sampler_2d": "grid_sampler",
    "grid_sampler_3d": "grid_sampler",
}
"""Those whose names do not tell."""


def overload_named(name: str) -> Any:
    _, packet, overload = name.split(".")
    return getattr(getattr(torch.ops.aten, packet), overload)


@cache
def operator_of(overload: Any) -> TorchOperator:
    """Its calls name no device and pin no memory, so that they stay where their inputs are."""
    parameters = tuple(
        replace(x, kind="pinned", value=None)
        if x.name in ("device", "pin_memory", "layout") and x.is_optional
        else x
        for x in from_schema(overload._schema, ())
    )
    return TorchOperator(str(overload), overload, parameters, overload._schema)


def reason_to_leave_out(overload: Any) -> str:
    for reason, pattern in _LEFT_OUT.items():
        if re.search(pattern, overload._opname):
            return reason
    if not any(
        torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), x) for x in _KERNELS
    ):
        return "it has no kernel for the CPU"
    if torch.Tag.generated in overload.tags and outs_of(overload):
        return "it is generated, and only copies the result of another overload"
    if any(x.kind == "pinned" and x.value is REQUIRED for x in operator_of(overload).parameters):
        return "it takes an object that cannot be made up, such as a storage"
    return ""


def is_internal(overload: Any) -> bool:
    """Such an overload may trust its caller, so that a call which it runs need not be valid."""
    return bool(_INTERNAL.search(overload._opname))


def outs_of(overload: Any) -> list[str]:
    return [argument.name for argument in overload._schema.arguments if argument.is_out]


def functional_of(overload: Any) -> Any:
    """Returns the overload that takes the same arguments but for `out=`, or else this one."""

    def taken(other: Any) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in other._schema.arguments if not x.is_out]

    alike = (x for x in _functional(overload._opname) if taken(x) == taken(overload))
    return next(alike, overload)


def callers_of(overload: Any) -> list[Any]:
    """Returns those that may call an internal overload, or whose gradients may."""
    name = overload._opname
    stem = re.sub(r"_(dense_)?backward.*|_forward.*", "", name)
    names = [_CALLERS.get(stem, ""), _MARKS.sub("", name), stem]
    found = (x for other in dict.fromkeys(names) if other != name for x in _functional(other))
    return [caller for caller in found if not reason_to_leave_out(caller)]


def _functional(name: str) -> Iterator[Any]:
    packet = getattr(torch.ops.aten, name, None) if name else None
    for overload in (getattr(packet, x) for x in packet.overloads()) if packet else ():
        if torch._C._dispatch_has_kernel(overload.name()) and not outs_of(overload):
            yield overload
