"""The reference of every ONNX rule: its one-node model, run by onnxruntime.

ONNX's own evaluator stands in for operators that onnxruntime does not have. Only the shapes and
dtypes of the answer mean anything.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from itertools import count
from typing import Any

import numpy as np
import onnx

from ...ops import Data, Operator
from ...ops.onnx.rules.declaring import RULES
from ...ops.onnx.schemas import TEXT, dtypes_of, schema_of, tensor_formals
from .deviations import DeviationKind, known_deviation
from .models import NodeCall

_SIZED_BY_VALUES = {"Compress", "NonMaxSuppression", "NonZero", "Unique"}
_WITHOUT_KERNELS = {"SwiGLU", "Swish"}
_ON_IMAGES_ONLY = {"DeformConv", "GridSample", "LRN"}
_USUAL = tuple(map(np.dtype, ("float32", "int64", "uint8")))
# The newest opsets at which onnxruntime has kernels for these.
_OPSETS = {"Upsample": 9, "Scatter": 10, "Attention": 24}
_OPSETS |= dict.fromkeys(["DequantizeLinear", "QuantizeLinear"], 25)
_OPSETS |= dict.fromkeys(["ReduceLogSum", "ReduceLogSumExp"], 18)
_OPSETS |= dict.fromkeys(["Bernoulli", "GlobalLpPool", "MaxRoiPool", "Multinomial", "RoiAlign"], 21)
_OPSETS |= {f"Random{law}{like}": 21 for law in ("Normal", "Uniform") for like in ("", "Like")}

Runner = Callable[[onnx.ModelProto, dict[str, Data]], Any]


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
    call = call.map_arrays(partial(_with_valid_values, call.op_type))
    _skip_deviation(call, "errs")
    try:
        outputs = _outputs(call)
    except ValueError:
        _skip_deviation(call, "refuses")
        raise
    _skip_deviation(call, "accepts")
    return [np.zeros(x.shape, TEXT) if x.dtype.kind in "OU" else x for x in outputs]


def _skip_deviation(call: NodeCall, kind: DeviationKind) -> None:
    if calls := known_deviation(call, kind):
        raise NotImplementedError(f"the runtime is no judge where {calls}")


def _with_valid_values(op_type: str, array: Data) -> Data:
    """Returns an array whose values make no call invalid, since a rule speaks of shapes alone."""
    if op_type.startswith(("String", "Regex")):
        return np.array([" ".join(str(x)) for x in array.flat], object).reshape(array.shape)
    if op_type in _SIZED_BY_VALUES:
        return np.asarray(np.nan_to_num(array))
    return np.full_like(array, op_type in ("Div", "Mod"))


def _outputs(call: NodeCall) -> list[Data]:
    if call.op_type in _ON_IMAGES_ONLY and len(call.shape()) == 3:
        return [output.squeeze(-1) for output in _outputs(_as_image(call))]
    opset = min(_OPSETS.get(call.op_type, _newest_opset()), _newest_opset())
    schema = schema_of(call.op_type, opset)
    known = {*(x.name.lower() for x in schema.inputs), *schema.attributes} if schema else set()
    if schema is None or call.op_type in _WITHOUT_KERNELS or not known >= call.attrs.keys():
        return _run(_by_evaluator, call, None)
    with suppress(NotImplementedError):
        return _run(_by_onnxruntime, call, opset)
    # With no kernel for these dtypes, the shapes come from a run with others.
    signature = call.operator.signature
    formals = tensor_formals(schema, signature.attributes)
    pairs = zip(formals, call.arrays, strict=False)
    given = {x.type_str: array.dtype for x, array in pairs if array is not None}
    given |= {x.type_str: dtypes_of(x)[0] for x in schema.outputs if len(x.types) == 1}
    if any(formal.type_str not in given for formal in schema.outputs):
        raise NotImplementedError("onnxruntime has no kernel for these dtypes")
    arrays, absent = signature.present(call.arrays)
    slots = signature.slots(len(arrays), absent)
    usual = (next(x for x in (*_USUAL, *s.spec.dtypes) if x in s.spec.dtypes) for s in slots)
    outputs = _run(_by_onnxruntime, call.map_arrays(lambda x: x.astype(next(usual))), opset)
    variables = (schema.outputs[min(at, len(schema.outputs) - 1)].type_str for at in count())
    return [output.astype(given[name]) for output, name in zip(outputs, variables, strict=False)]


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


def _run(runner: Runner, call: NodeCall, opset: int | None) -> list[Data]:
    """Only what the runner raises is a refusal, and not an error in making the model."""
    model = call.model(opset, with_shapes=False)
    try:
        return list(map(np.asarray, runner(model, call.feeds)))
    except Exception as error:
        has_no_kernel = "NOT_IMPLEMENTED" in str(error) or "Type Error" in str(error)
        is_unsupported = has_no_kernel or isinstance(error, NotImplementedError | MemoryError)
        raise (NotImplementedError if is_unsupported else ValueError)(str(error)) from None


def _by_evaluator(model: onnx.ModelProto, feeds: dict[str, Data]) -> Any:
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model).run(None, feeds)


def _by_onnxruntime(model: onnx.ModelProto, feeds: dict[str, Data]) -> Any:
    return _session(model.SerializeToString()).run(None, feeds)


@lru_cache(maxsize=64)
def _session(model: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


@cache
def _newest_opset() -> int:
    """Returns the newest opset that onnxruntime loads."""
    probe = NodeCall(RULES["Abs"], [np.zeros(1)], {})
    for opset in range(onnx.defs.onnx_opset_version(), 11, -1):
        with suppress(ValueError, NotImplementedError):
            _run(_by_onnxruntime, probe, opset)
            return opset
    return 11
