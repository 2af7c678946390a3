"""Matrix products that are fused, transposed or quantised."""

from typing import Annotated

from .....shapes import Sizes, require
from ....catalogue.paddle.products import require_same_inner
from ....declaration.numeric import Integers
from ....declaration.tensor import Tensor
from ..declaring import (
    Channels,
    Matrix,
    Positive,
    Ranked,
    Single,
    Vector,
    microsoft,
    require_shape,
    require_single,
)
from ..linear import determinant, gemm, matmul
from ..quantising import integer_matmul

microsoft("MatMulInteger16")(integer_matmul)


def _transposed(x: Tensor, last_two: bool, batch: bool = False) -> Tensor:
    """With `batch`, the rows are the first axis, and so go to the last but one."""
    shape = (*x.shape[1:-1], x.shape[0], x.shape[-1]) if batch else x.shape
    return x.like([*shape[:-2], *shape[-2:][::-1]] if last_two else shape)


@microsoft("FusedMatMul")
def fused_matmul(
    a: Ranked,
    b: Ranked,
    *,
    transA: bool = False,
    transB: bool = False,
    transBatchA: bool = False,
    transBatchB: bool = False,
) -> Tensor:
    """MatMul, with either side transposed."""
    fits = not (transBatchA or transBatchB) or a.rank == b.rank >= 3
    require(fits, "to transpose a batch, both inputs must have one rank, of at least 3")
    return matmul(_transposed(a, transA, transBatchA), _transposed(b, transB, transBatchB))


@microsoft("TransposeMatMul")
def transposed_matmul(
    a: Ranked, b: Ranked, *, transA: bool = False, transB: bool = False
) -> Tensor:
    """MatMul, with the last two axes of either side swapped."""
    return fused_matmul(a, b, transA=transA, transB=transB)


@microsoft("SparseToDenseMatMul")
def sparse_matmul(a: Matrix, b: Matrix, *, transA: bool = False, transB: bool = False) -> Tensor:
    """The product of a sparse matrix and a dense one."""
    return b.like(gemm(a, b, transA=transA, transB=transB).shape)


@microsoft("FusedGemm")
def fused_gemm(
    a: Matrix, b: Matrix, c: Tensor | None = None, *, transA: bool = False, transB: bool = False
) -> Tensor:
    """Gemm, and then an activation."""
    return gemm(a, b, c, transA=transA, transB=transB)


@microsoft("QGemm")
def quantized_gemm(
    a: Matrix,
    b: Matrix,
    c: Tensor | None = None,
    y_zero_point: Single | None = None,
    *,
    transA: bool = False,
    transB: bool = False,
) -> Tensor:
    """Gemm on 8-bit integers. The result has the dtype of its zero point, or else is a float."""
    require_single("y_zero_point", y_zero_point)
    shape = gemm(a, b, c, transA=transA, transB=transB).shape
    return Tensor(shape, "float32") if y_zero_point is None else y_zero_point.like(shape)


@microsoft("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(a: Ranked, b: Ranked) -> Tensor:
    """Quantises `a`, multiplies by 8-bit weights, and gives floats."""
    return matmul(a, b)


@microsoft("MatMulIntegerToFloat")
def integer_matmul_to_float(a: Ranked, b: Ranked) -> Tensor:
    """MatMul on 8-bit integers, scaled to floats. In a model, they have the dtype of the scales."""
    return Tensor(matmul(a, b).shape, "float32")


@microsoft("MatMulNBits")
def packed_matmul(a: Ranked, bias: Vector | None = None, *, K: Positive, N: Positive) -> Tensor:
    """A product with `K` by `N` weights of a few bits each."""
    require_same_inner(a.shape[-1], K)
    require_shape("the bias", bias, [N])
    return a.resized(a.rank - 1, N)


@microsoft("MatMulBnb4")
def bitsandbytes_matmul(a: Ranked, *, K: Positive, N: Positive, transB: bool = True) -> Tensor:
    """A product with `N` by `K` weights of four bits, which by default are transposed."""
    return packed_matmul(a, K=K, N=N) if transB else packed_matmul(a, K=N, N=K)


@microsoft("MatMulFpQ4")
def blockwise_matmul(
    a: Ranked, *, b_shape: Annotated[Sizes, Integers(low=1, lengths=lambda _: [2])]
) -> Tensor:
    """A product with weights of four bits, whose shape is an input."""
    return packed_matmul(a, K=b_shape[0], N=b_shape[1])


@microsoft("CDist")
def distances(a: Matrix, b: Matrix) -> Tensor:
    """The distance from each row of `a` to each row of `b`."""
    return gemm(a, b, transB=True)


@microsoft("Inverse")
def inverse(x: Channels) -> Tensor:
    """The inverse of each square matrix."""
    determinant(x)
    return x.like(x.shape)
