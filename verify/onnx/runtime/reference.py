"""Running one call on onnxruntime's CPU kernel. Only the shapes and dtypes mean anything."""

from dataclasses import replace
from typing import Any

import numpy as np

from ....ops import Data, infer
from ....ops.onnx.schemas import SPELLINGS, Formal, dtypes_of, schema_of, tensor_formals
from ....shapes import DType, ShapeError, TensorType
from .. import runners
from ..deviations import skip_deviation
from ..models import NodeCall
from .completions import completed
from .deviations import ACCEPTS, ERRS, REFUSES
from .registries import kernels

_USUAL = tuple(map(DType, ("float32", "int64", "int32", "uint8")))
_LAST_OPSET = 9
"""The last at which onnxruntime has all its operators of the default domain."""
_RUNNERS = {
    "DecoderMaskedMultiHeadAttention": runners.by_typing_scores,
    "MultiHeadAttention": runners.by_typing_scores,
    "SparseAttention": runners.by_sharing_caches,
    "SparseToDenseMatMul": runners.by_sparse_input,
}
_FOLLOWED = {
    "DecoderMaskedMultiHeadAttention": "query",
    "GridSample": "x",
    "GroupQueryAttention": "query",
    "LinearAttention": "query",
    "MultiHeadAttention": "query",
    "QGemm": "y_zero_point",
    "QLinearConv": "x",
}
"""The input whose dtype an output has, where the schema does not tie it to one."""


def runtime_outputs(call: NodeCall) -> list[Data]:
    """Raises NotImplementedError to pass over a call, and ValueError to refuse it."""
    skip_deviation(call, ERRS)
    if call.short_name == "Inverse":  # its kernel takes on trust that the matrices are square
        np.linalg.det(np.zeros(call.shape()))
    if wider := _in_whole_blocks(call):
        return [
            _resized(x, -1 if call["channels_last"] else 1, 0.5) for x in runtime_outputs(wider)
        ]
    newest = max(kernel.version_range[0] for kernel in kernels()[call.op_type])
    opset = newest if "." in call.op_type else _LAST_OPSET
    schema = schema_of(call.op_type, opset)
    assert schema is not None
    formals = tensor_formals(schema, call.operator.signature)
    formals += formals[-1:] * (len(call.arrays) - len(formals))
    try:
        try:
            found = _run(call, formals, opset, keeps_dtypes=True)
        except NotImplementedError:  # not every kernel runs all the dtypes that it lists
            found = _run(call, formals, opset, keeps_dtypes=False)
    except ValueError:
        skip_deviation(call, REFUSES if _is_accepted(call) else [])
        raise
    skip_deviation(call, [] if _is_accepted(call) else ACCEPTS)
    return [_retyped(call, formals, schema.outputs[at], found[at]) for at in sorted(found)]


def _is_accepted(call: NodeCall) -> bool:
    """A deviation only excuses a disagreement on validity. The rule has no say in any answer."""
    types = (None if x is None else TensorType(x.shape, DType(x.dtype)) for x in call.arrays)
    try:
        infer(call.operator, *types, **call.attrs)
    except ShapeError:
        return False
    return True


def _in_whole_blocks(call: NodeCall) -> NodeCall | None:
    """Returns a call on blocks of 8 channels as one on blocks of 16, which any processor runs."""
    axes = {0: 1}
    scaled, channels = ["channels"], call.shape()[1:2]
    if call.short_name == "nchwc.Conv":
        channels, axes = call.shape(1)[:1], {1: 0, 2: 0, 3: 1}
        if call["group"] > 1:
            axes, scaled = axes | {0: 1}, ["group"]
    is_blocked = call.short_name.startswith("nchwc.") and call.short_name != "nchwc.ReorderInput"
    if not is_blocked or not _is_accepted(call) or channels[0] % 16 != 8:
        return None
    if channels[0] - (call["channels"] or channels[0]) >= 8:  # a whole block of 8 is dropped
        return None
    arrays = [
        _resized(x, axes[at], 2) if at in axes and x is not None else x
        for at, x in enumerate(call.arrays)
    ]
    attrs = {name: 2 * value if name in scaled else value for name, value in call.attrs.items()}
    return replace(call, arrays=arrays, attrs=attrs)


def _resized(array: Data, axis: int, factor: float) -> Data:
    shape = list(array.shape)
    shape[axis] = int(shape[axis] * factor)
    return runners.filled(tuple(shape), DType(array.dtype))


def _run(call: NodeCall, formals: list[Formal], opset: int, keeps_dtypes: bool) -> dict[int, Data]:
    """The schemas allow more dtypes than the CPU runs, so the nearest kernel gives the shapes."""
    own = [None if array is None else DType(array.dtype) for array in call.arrays]

    def dtypes_in(kernel: Any) -> list[DType | None]:
        pairs = zip(formals, own, strict=False)
        return [x and _nearest(kernel, formal, [x] * keeps_dtypes) for formal, x in pairs]

    def likeness(dtypes: list[DType | None]) -> tuple[int, int]:
        kept = sum(x is y for x, y in zip(dtypes, own, strict=True))
        return kept * keeps_dtypes, dtypes.count(_USUAL[0])

    dtypes = max(map(dtypes_in, kernels()[call.op_type]), key=likeness)
    arrays = [runners.filled(call.shape(at), x) if x else None for at, x in enumerate(dtypes)]
    runner, found = _RUNNERS.get(call.short_name, runners.by_onnxruntime), dict[int, Data]()
    for run in completed(replace(call, arrays=arrays), given=call):
        outputs = runners.run_with(runner, opset, _without_defaults(run))
        found |= zip(run.outputs or range(len(outputs)), outputs, strict=True)
    return found


def _nearest(kernel: Any, formal: Formal, preferred: list[DType]) -> DType:
    listed = "".join(kernel.type_constraints.get(formal.type_str, ()))
    allowed = [x for x in dtypes_of(formal) if x in runners.NUMPY_DTYPES]
    allowed = [x for x in allowed if SPELLINGS[x] in listed] or allowed
    return next(x for x in (*preferred, *_USUAL, *allowed) if x in allowed)


def _without_defaults(call: NodeCall) -> NodeCall:
    """The runtime then uses its own, which puts those of the rule to the test."""
    attributes = call.operator.signature.attributes
    usual = (name for name, value in call.attrs.items() if value == attributes[name].default)
    return replace(call, extras={**dict.fromkeys(usual), **call.extras})


def _retyped(call: NodeCall, inputs: list[Formal], formal: Formal, output: Data) -> Data:
    """Returns an output in the dtype that it would have had, if the call had kept its own."""
    pairs = zip(inputs, call.arrays, strict=False)
    alike = [array for x, array in pairs if x.type_str == formal.type_str]
    alike += [call.input(_FOLLOWED[call.short_name])] if call.short_name in _FOLLOWED else []
    dtype: Any = next(x.dtype for x in (*alike, output) if x is not None)
    if "output_dtype" in call.attrs:
        dtype = call["output_dtype"] or "bfloat16"
    return runners.filled(output.shape, DType(dtype))
