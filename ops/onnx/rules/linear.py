"""Matrix products and their relatives."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from ....shapes import ShapeError, Sizes, broadcast, require, require_broadcasts_to
from ...catalogue.paddle.products import require_same_inner
from ...declaration.kinds import Kind, Site
from ...declaration.tensor import Input, Tensor
from .declaring import Channels, Cube, Matrix, Ranked, require_shape, rule

_TERM = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
_EQUATIONS = {
    1: ["...", "i->", "ij->ji", "ii->i", "ba", "Ba->aB", "...ii->...i", "i...j"],
    2: ["i,i", "i,j", "ij,jk->ik", "ij,j", "...ij,...jk->...ik", "bij,bjk->bik", "...,...->..."],
    3: ["i,i,i->i", "ij,jk,kl", "i,ij,j->"],
}


@rule("MatMul QLinearMatMul")
def matmul(a: Ranked, b: Ranked) -> Tensor:
    """NumPy's `matmul`: the leading axes broadcast, and a vector counts as a row or a column."""
    require_same_inner(a.shape[-1], b.shape[-min(b.rank, 2)])
    columns = b.shape[-1:] if b.rank > 1 else ()
    return a.like([*broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns])


@rule("Gemm")
def gemm(
    a: Ranked, b: Matrix, c: Tensor | None = None, *, transA: bool = False, transB: bool = False
) -> Tensor:
    """A product with a matrix, either side transposed, plus a term that broadcasts to it."""
    *rows, inner = (*a.shape[:-2], *a.shape[-2:][::-1]) if transA else a.shape
    require_same_inner(inner, b.shape[transB])
    shape = (*rows, b.shape[not transB])
    if c is not None:
        require_broadcasts_to(c.shape, shape)
    return a.like(shape)


@rule("GroupedMatMul")
def grouped_matmul(
    x: Matrix,
    weights: Cube,
    group_indices: Annotated[Tensor, Input(rank=2, positions=True)],
    bias: Matrix | None = None,
    *,
    transB: bool = False,
) -> Tensor:
    """Multiplies each row by each of the matrices that are chosen for it."""
    require_same_inner(x.shape[1], weights.shape[1 + transB])
    columns, choices = weights.shape[2 - transB], group_indices.shape[1]
    require_shape("group_indices", group_indices, [x.shape[0], choices])
    require_shape("bias", bias, [weights.shape[0], columns])
    return x.like([x.shape[0], choices, columns])


@rule("Det")
def determinant(x: Channels) -> Tensor:
    """The determinant of each square matrix."""
    require(x.shape[-2] == x.shape[-1], "the matrices of {shape} must be square", shape=x.shape)
    return x.like(x.shape[:-2])


@dataclass(frozen=True)
class Equation(Kind):
    def parse(self, value: Any) -> Any:
        text = "".join(str(value).split())
        if not re.fullmatch(f"{_TERM}(,{_TERM})*(->{_TERM})?", text):
            raise ShapeError(f"expected an equation such as 'ij,jk->ik', got {value!r}")
        return text

    def structures(self, site: Site) -> list[str]:
        return _EQUATIONS.get(len(site.ranks), _EQUATIONS[1])

    def limit(self, bound: int) -> str:
        return f"{sum(map(len, _EQUATIONS.values()))} sample equations"

    def describe(self) -> str:
        return "equation"


@rule("Einsum")
def einsum(*tensors: Tensor, equation: Annotated[str, Equation()]) -> Tensor:
    """Einstein's summation. A letter's sizes in different inputs broadcast together."""
    inputs, arrow, output = equation.replace("...", ".").partition("->")
    terms = inputs.split(",")
    require(len(terms) == len(tensors), "{equation} must have a term an input", equation=equation)
    sizes: dict[str, Sizes] = {}
    for term, tensor in zip(terms, tensors, strict=True):
        for letter, own in _labelled(term, tensor.shape).items():
            sizes[letter] = broadcast(sizes.get(letter, own), own)
    if not arrow:
        output = "." + "".join(x for x in sorted(sizes) if x != "." and inputs.count(x) == 1)
    fits = len(set(output)) == len(output) and set(output) <= {".", *sizes}
    require(fits, "the output of {equation} must use the inputs' letters, once", equation=equation)
    return tensors[0].like([size for letter in output for size in sizes.get(letter, ())])


def _labelled(term: str, shape: Sizes) -> dict[str, Sizes]:
    """Returns the sizes under each letter of a term. A dot stands for the ellipsis."""
    spare = len(shape) - len(term.replace(".", ""))
    message = "the term {term} does not fit the shape {shape}"
    require(spare >= 0 if "." in term else spare == 0, message, term=term, shape=shape)
    found: dict[str, Sizes] = {}
    for letter in term:
        width = spare if letter == "." else 1
        if letter in found:
            message = "the sizes of {letter} in {term} must be equal"
            require(found[letter][0] == shape[0], message, letter=letter, term=term)
        found[letter], shape = shape[:width], shape[width:]
    return found
