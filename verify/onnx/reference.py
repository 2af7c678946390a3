"""The reference of every ONNX rule: its one-node model, run by onnxruntime.

ONNX's own evaluator stands in for operators that onnxruntime does not have. Only the shapes and
dtypes of the answer mean anything.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import onnx

from ...ops import Data, Operator
from ...ops.onnx.rules.declaring import RULES
from ...ops.onnx.schemas import schema_of
from ...shapes import ANY, DType
from .deviations import ACCEPTS, ERRS, REFUSES, skip_deviation
from .models import NodeCall
from .runners import NUMPY_DTYPES, by_evaluator, by_onnxruntime, by_type_inference, filled, run_with
from .runtime.reference import runtime_outputs

_SIZED_BY_VALUES = {"Compress", "NonMaxSuppression", "NonZero", "Unique"}
_WITHOUT_KERNELS = {"SwiGLU", "Swish"}
_ON_IMAGES_ONLY = {"DeformConv", "GridSample", "LRN"}
_DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
_USUAL = tuple(map(DType, ("float32", "int64", "uint8")))
# The newest opsets at which onnxruntime has kernels for these.
_OPSETS = {"Upsample": 9, "Scatter": 10, "Attention": 24}
_OPSETS |= dict.fromkeys(["DequantizeLinear", "QuantizeLinear"], 25)
_OPSETS |= dict.fromkeys(["ReduceLogSum", "ReduceLogSumExp"], 18)
_OPSETS |= dict.fromkeys(["Bernoulli", "GlobalLpPool", "MaxRoiPool", "Multinomial", "RoiAlign"], 21)
_OPSETS |= {f"Random{law}{like}": 21 for law in ("Normal", "Uniform") for like in ("", "Like")}


@cache
def add_references() -> None:
    """Gives each ONNX rule its reference."""
    for operator in RULES.values():
        operator.reference(partial(_reference, operator))


def _reference(operator: Operator, /, *arrays: Data | None, **attrs: Any) -> list[Data]:
    """Raises NotImplementedError to pass over a call, and ValueError to refuse it."""
    if find_spec("onnxruntime") is None:
        raise NotImplementedError("onnxruntime is not installed")
    call = NodeCall(operator, arrays, attrs)
    if not onnx.defs.has(call.op_type):
        return runtime_outputs(call)
    call = call.map_arrays(partial(_with_valid_values, call.op_type))
    skip_deviation(call, ERRS)
    try:
        outputs = _outputs(call)
        if call.has_outside_cache:
            outputs[1:1] = _outputs(replace(call, arrays=call.arrays[:6]))[1:3]
    except ValueError:
        if not call["output_shape"]:
            skip_deviation(call, REFUSES)
            raise
        outputs = _outputs_of_stated_shape(call)
    skip_deviation(call, ACCEPTS)
    return outputs


def _with_valid_values(op_type: str, array: Data, dtype: DType | None = None) -> Data:
    """Returns an array whose values make no call invalid, since a rule speaks of shapes alone."""
    if op_type.startswith(("String", "Regex")):
        return np.array([" ".join(str(x)) for x in array.flat], object).reshape(array.shape)
    dtype = dtype or DType(array.dtype)
    if op_type in _SIZED_BY_VALUES and array.dtype in ANY:
        return np.asarray(np.nan_to_num(array), dtype)
    return filled(array.shape, dtype, int(op_type in ("Div", "Mod")))


def _outputs(call: NodeCall) -> list[Data]:
    if call.op_type in _ON_IMAGES_ONLY and len(call.shape()) == 3:
        return [output.squeeze(-1) for output in _outputs(_as_image(call))]
    if "hidden_size" in call.attrs and (call["layout"] or call["hidden_size"] is None):
        return _recurrent_outputs(call)
    if call.op_type == "Pad" and call["mode"] != "constant" and min(call["pads"] or [0]) < 0:
        return _outputs(_cropped(call))
    if call.op_type == "Attention" and len(call.shape()) == 4:
        # The head counts are for inputs of rank 3, but onnxruntime reads them for any.
        call = replace(call, attrs={x: n if (n or 1) < 1 else None for x, n in call.attrs.items()})
    opset = min(_OPSETS.get(call.op_type, _newest_opset()), _newest_opset())
    schema, run = schema_of(call.op_type, opset), partial(run_with, by_onnxruntime, opset)
    known = {*(x.name.lower() for x in schema.inputs), *schema.attributes} if schema else set()
    is_gemm_of_other_rank = call.op_type == "Gemm" and len(call.shape()) != 2  # new in opset 29
    has_no_kernel = call.op_type in _WITHOUT_KERNELS or is_gemm_of_other_rank
    if schema is None or has_no_kernel or not known >= call.attrs.keys():
        run = partial(run_with, by_evaluator, None)
    named = [name for name in _DTYPE_ATTRIBUTES if call[name] and call.op_type != "Multinomial"]
    dtypes = [*(call[name] for name in named), *(array.dtype for array in call.feeds.values())]
    if all(DType(dtype) in NUMPY_DTYPES for dtype in dtypes) and not _would_be_expanded(call):
        with suppress(NotImplementedError):
            return run(call)
    # With no kernel for these dtypes, the shapes come from a run with others.
    signature = call.operator.signature
    arrays, absent = signature.present(call.arrays)
    allowed = (slot.spec.dtypes for slot in signature.slots(len(arrays), absent))
    preferred = _USUAL[1:] if call.op_type == "OneHot" else _USUAL  # its depth is an int64
    usual = (next(x for x in (*preferred, *dtypes) if x in dtypes) for dtypes in allowed)
    other = call.map_arrays(lambda array: _with_valid_values(call.op_type, array, next(usual)))
    attrs = {**call.attrs, **dict.fromkeys(named, "float32")}
    pairs = zip(
        run(replace(other, attrs=attrs)), run_with(by_type_inference, None, call), strict=True
    )
    return [filled(shaped.shape, DType(typed.dtype)) for shaped, typed in pairs]


def _would_be_expanded(call: NodeCall) -> bool:
    """For these dtypes onnxruntime runs the definition of Attention, which checks little."""
    queries, values, mask = (getattr(call.input(at), "dtype", "bool") for at in (0, 2, 3))
    has_kernel = queries != "float64" and queries == values and mask in ("bool", queries)
    return call.op_type == "Attention" and not has_kernel


def _recurrent_outputs(call: NodeCall) -> list[Data]:
    """onnxruntime needs `hidden_size`, which is the last size of R, and has no `layout`."""
    hidden_size, arrays = call["hidden_size"], list(call.arrays)
    attrs = {"hidden_size": (1, *call.shape(2))[-1] if hidden_size is None else hidden_size}
    for position in (0, 5, 6) if call["layout"] else ():  # X, and the initial states
        if (array := call.input(position)) is not None and array.ndim == 3:
            arrays[position] = array.swapaxes(0, 1)
    outputs = _outputs(NodeCall(call.operator, arrays, {**call.attrs, **attrs, "layout": False}))
    return [np.moveaxis(output, -2, 0) for output in outputs] if call["layout"] else outputs


def _outputs_of_stated_shape(call: NodeCall) -> list[Data]:
    """onnxruntime refuses an `output_shape` far from the windows' reach. It judges the rest."""
    ignored = dict.fromkeys({"output_shape", "output_padding", "pads"} & call.attrs.keys())
    (whole,) = _reference(call.operator, *call.arrays, **{**call.attrs, **ignored})
    shape = (*whole.shape[:2] * (call.op_type == "ConvTranspose"), *call["output_shape"])
    if len(shape) != whole.ndim or shape[:2] != whole.shape[:2]:
        raise ValueError(f"output_shape must differ from {whole.shape} in spatial sizes only")
    return [filled(shape, DType(whole.dtype))]


def _cropped(call: NodeCall) -> NodeCall:
    """Returns the rest of a Pad, once its negative pads are done. onnxruntime cannot mix them."""
    crops = {**call.attrs, "mode": "constant", "pads": [min(pad, 0) for pad in call["pads"]]}
    pads = {**call.attrs, "pads": [max(pad, 0) for pad in call["pads"]]}
    rest = NodeCall(call.operator, _outputs(replace(call, attrs=crops)), pads)
    skip_deviation(rest, ERRS)
    return rest


def _as_image(call: NodeCall) -> NodeCall:
    """Returns a call on one spatial axis as the same on two, of which the second has size 1."""
    arrays: list[Any] = list(call.map_arrays(lambda x: x[..., None] if x.ndim >= 3 else x).arrays)
    attrs = dict(call.attrs)
    # A point of the grid, and an offset, have one coordinate for each spatial axis.
    if call.op_type == "GridSample":
        arrays[1] = np.atleast_2d(arrays[1]).swapaxes(-1, -2).repeat(2, -1)
    elif call.op_type == "DeformConv":
        arrays[2] = np.atleast_2d(arrays[2]).repeat(2, 1)
        for name, neutral in {"strides": 1, "dilations": 1, "pads": 0}.items():
            attrs[name] = call[name] and [x for entry in call[name] for x in (entry, neutral)]
    return replace(call, arrays=arrays, attrs=attrs)


@cache
def _newest_opset() -> int:
    """Returns the newest opset that onnxruntime loads."""
    probe = NodeCall(RULES["Abs"], [np.zeros(1)], {})
    for opset in range(onnx.defs.onnx_opset_version(), 11, -1):
        with suppress(ValueError, NotImplementedError):
            run_with(by_onnxruntime, opset, probe)
            return opset
    return 11
