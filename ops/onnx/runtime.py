"""The reference of every ONNX rule: its one-node model, run by onnxruntime.

ONNX's own evaluator stands in for operators that onnxruntime does not have. Only the shapes and
dtypes of the answer mean anything.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import count
from typing import Any

import numpy as np
import onnx

from ...shapes import DType
from ..declaration.operator import Operator
from ..declaration.tensor import Data
from .deviations import Call, Misstep, known_deviation
from .schemas import PREFIX, TEXT, dtypes_of, schema_of, tensor_formals
from .single import one_node_model

_SIZED_BY_VALUES = {"Compress", "NonMaxSuppression", "NonZero", "Unique"}
_WITHOUT_KERNELS = {"SwiGLU", "Swish"}
_ON_IMAGES_ONLY = {"DeformConv", "GridSample", "LRN"}
_USUAL = tuple(map(DType, ("float32", "int64", "uint8")))
# The newest opsets at which onnxruntime has kernels for these.
_OPSETS = {"Upsample": 9, "Scatter": 10, "Attention": 24}
_OPSETS |= dict.fromkeys(["DequantizeLinear", "QuantizeLinear"], 25)
_OPSETS |= dict.fromkeys(["ReduceLogSum", "ReduceLogSumExp"], 18)
_OPSETS |= dict.fromkeys(["Bernoulli", "GlobalLpPool", "MaxRoiPool", "Multinomial", "RoiAlign"], 21)
_OPSETS |= {f"Random{law}{like}": 21 for law in ("Normal", "Uniform") for like in ("", "Like")}


def run_reference(operator: Operator, arrays: Sequence[Data], attrs: Mapping[str, Any]) -> Any:
    """Raises NotImplementedError to pass over a call, and any other exception to refuse it."""
    if find_spec("onnxruntime") is None:
        raise NotImplementedError("onnxruntime is not installed")
    call = Call(operator, _harmless(operator, arrays), attrs)
    _pass_over(call, "errs")
    try:
        outputs = _answer(call)
    except Exception:
        _pass_over(call, "refuses")
        raise
    _pass_over(call, "accepts")
    outputs = [np.zeros(x.shape, TEXT) if x.dtype.kind in "OU" else x for x in outputs]
    return outputs[0] if len(outputs) == 1 else outputs


def _pass_over(call: Call, misstep: Misstep) -> None:
    if calls := known_deviation(call, misstep):
        raise NotImplementedError(f"the runtime is no judge where {calls}")


def _answer(call: Call) -> list[Data]:
    op_type = call.operator.name.removeprefix(PREFIX)
    if op_type in _ON_IMAGES_ONLY and len(call.shape()) == 3:
        return [each.squeeze(-1) for each in _answer(_as_image(op_type, call))]
    opset = min(_OPSETS.get(op_type, _newest_opset()), _newest_opset())
    schema = schema_of(op_type, opset)

    def run(arrays: Sequence[Data], runner: Any = run_model, opset: int | None = opset) -> Any:
        return runner(one_node_model(call.operator, arrays, call.attrs, opset, False), arrays)

    known = (
        {each.name.lower() for each in schema.inputs} | set(schema.attributes) if schema else set()
    )
    if schema is None or op_type in _WITHOUT_KERNELS or not known >= call.attrs.keys():
        return list(run(call.arrays, evaluate_model, None))
    with suppress(NotImplementedError):
        return list(run(call.arrays))
    # With no kernel for these dtypes, the shapes come from a run with others.
    slots = call.operator.signature.slots(len(call.arrays))
    usual = (
        next(x for x in (*_USUAL, *each.spec.dtypes) if x in each.spec.dtypes) for each in slots
    )
    formals = tensor_formals(schema, call.operator.signature.attributes)
    given = {x.type_str: array.dtype for x, array in zip(formals, call.arrays, strict=False)}
    given |= {x.type_str: dtypes_of(x)[0].dtype for x in schema.outputs if len(x.types) == 1}
    if any(each.type_str not in given for each in schema.outputs):
        raise NotImplementedError("onnxruntime has no kernel for these dtypes")
    outputs = run([each.astype(dtype) for each, dtype in zip(call.arrays, usual, strict=True)])
    variables = (schema.outputs[min(at, len(schema.outputs) - 1)].type_str for at in count())
    return [each.astype(given[name]) for each, name in zip(outputs, variables, strict=False)]


def _as_image(op_type: str, call: Call) -> Call:
    """A call on one spatial axis as the same on two, of which the second has size 1."""
    arrays, attrs = [x[..., None] if x.ndim >= 3 else x for x in call.arrays], dict(call.attrs)
    # A point of the grid, and an offset, have one coordinate for each spatial axis.
    if op_type == "GridSample":
        arrays[1] = np.atleast_2d(arrays[1]).swapaxes(-1, -2).repeat(2, -1)
    elif op_type == "DeformConv":
        arrays[2] = np.atleast_2d(arrays[2]).repeat(2, 1)
        for name, neutral in {"strides": 1, "dilations": 1, "pads": 0}.items():
            attrs[name] = call[name] and [x for each in call[name] for x in (each, neutral)]
    return Call(call.operator, arrays, attrs)


def run_model(model: onnx.ModelProto, arrays: Sequence[Data]) -> list[Data]:
    """By onnxruntime. Raises NotImplementedError if that has no kernel for these dtypes."""
    try:
        return list(_session(model.SerializeToString()).run(None, _feeds(model, arrays)))
    except Exception as error:
        if "NOT_IMPLEMENTED" in str(error) or "Type Error" in str(error):
            raise NotImplementedError(str(error)) from None
        raise


def evaluate_model(model: onnx.ModelProto, arrays: Sequence[Data]) -> list[Data]:
    """By ONNX's reference evaluator."""
    from onnx.reference import ReferenceEvaluator

    return [np.asarray(each) for each in ReferenceEvaluator(model).run(None, _feeds(model, arrays))]


def _harmless(operator: Operator, arrays: Sequence[Data]) -> list[Data]:
    """Values for which no call is refused: a rule speaks of shapes alone."""
    op_type = operator.name.removeprefix(PREFIX)
    if op_type.startswith(("String", "Regex")):
        return [
            np.array([" ".join(str(x)) for x in each.flat], object).reshape(each.shape)
            for each in arrays
        ]
    if op_type in _SIZED_BY_VALUES:
        return [np.nan_to_num(each) for each in arrays]
    return [np.full_like(each, op_type in ("Div", "Mod")) for each in arrays]


def _feeds(model: onnx.ModelProto, arrays: Sequence[Data]) -> dict[str, Data]:
    return {each.name: np.array(x) for each, x in zip(model.graph.input, arrays, strict=True)}


@lru_cache(maxsize=64)
def _session(model: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


@cache
def _newest_opset() -> int:
    """The newest that onnxruntime loads."""
    for opset in range(onnx.defs.onnx_opset_version(), 11, -1):
        try:
            _session(one_node_model("onnx.Abs", [np.zeros(1)], {}, opset).SerializeToString())
        except Exception:
            continue
        return opset
    return 11
