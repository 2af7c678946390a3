"""Activations and gates."""

from ....declaration.structural import Axis
from ....declaration.tensor import Tensor
from .. import quantising
from ..declaring import Ranked, Scalar, Single, Vector, microsoft, require_shape
from ..pointwise import binary, unary, where
from ..quantising import LaxAxis

microsoft("Gelu QLinearLeakyRelu QLinearSigmoid QuickGelu SampleOp")(unary)
microsoft("QLinearAdd QLinearMul")(binary)
microsoft("QLinearWhere")(where)


@microsoft("FastGelu")
def fast_gelu(x: Ranked, bias: Vector | None = None) -> Tensor:
    """An approximate GELU of `x + bias`."""
    require_shape("the bias", bias, x.shape[-1:])
    return x.like(x.shape)


@microsoft("BiasGelu")
def bias_gelu(a: Ranked, b: Vector) -> Tensor:
    """The GELU of `a + b`."""
    return fast_gelu(a, b)


@microsoft("ScaledSiLU")
def scaled_silu(x: Tensor, scale: Scalar | None = None) -> Tensor:
    """The SiLU of `scale * x`."""
    return x.like(x.shape)


@microsoft("QLinearSoftmax")
def quantized_softmax(x: Ranked, *, axis: Axis = -1) -> Tensor:
    """Softmax on 8-bit integers."""
    return x.like(x.shape)


@microsoft("GatedAdd")
def gated_add(x: Ranked, y: Ranked, gate: Ranked) -> Tensor:
    """`x + y * gate`, with one gate a row."""
    require_shape("Y", y, x.shape)
    require_shape("the gate", gate, [*x.shape[:-1], 1])
    return x.like(x.shape)


@microsoft("LinearAttentionGate")
def linear_attention_gate(
    a: Ranked, dt_bias: Vector, decay_scale: Vector, b: Ranked | None = None
) -> list[Tensor]:
    """The decay of each head and, given `b`, its rate of update."""
    require_shape("dt_bias", dt_bias, a.shape[-1:])
    require_shape("decay_scale", decay_scale, a.shape[-1:])
    require_shape("b", b, a.shape)
    return [a.like(a.shape)] * (1 if b is None else 2)


@microsoft("MurmurHash3")
def murmur_hash(x: Tensor, *, positive: bool = True) -> Tensor:
    """The hash of each element."""
    return Tensor(x.shape, "uint32" if positive else "int32")


@microsoft("QuantizeLinear")
def quantize(
    x: Tensor, y_scale: Single, y_zero_point: Single | None = None, *, axis: LaxAxis = 1
) -> Tensor:
    """Rounds `x / scale + zero_point` to the dtype of the zero point, by default uint8."""
    return quantising.quantize(x, y_scale, y_zero_point, axis=axis)


@microsoft("DequantizeLinear")
def dequantize(
    x: Tensor, x_scale: Single, x_zero_point: Single | None = None, *, axis: LaxAxis = 1
) -> Tensor:
    """`(x - zero_point) * scale`, in the dtype of the scale."""
    return quantising.dequantize(x, x_scale, x_zero_point, axis=axis)
