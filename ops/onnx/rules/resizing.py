"""Operators that resample an image."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from ....shapes import ShapeError, Size, Sizes, require, select, unknown
from ...declaration.kinds import Kind, Pick, Site, as_list
from ...declaration.numeric import Integers
from ...declaration.tensor import Tensor
from ..floats import SymbolicFloat, scaled
from .declaring import Cube, Ranked, Spatial, require_shape, rule
from .movement import AxisList, listed_or_all, with_sizes

_SAMPLE_SCALES = (1.0, 2.0, 0.5, 1.5, 0.6, 1 / 3)


@dataclass(frozen=True)
class Scales(Kind):
    """A float for each listed axis. None stands for one that depends on tensor values."""

    def parse(self, value: Any) -> Any:
        entries = as_list(value)
        try:
            return tuple(
                x if isinstance(x, SymbolicFloat | None) else float(np.float32(x)) for x in entries
            )
        except (TypeError, ValueError):
            raise ShapeError(f"expected a list of floats, got {value!r}") from None

    def structures(self, site: Site) -> list[Any]:
        return [self.parse([scale] * listed_or_all(site)[0]) for scale in _SAMPLE_SCALES[1:5]]

    def draw(self, site: Site, pick: Pick) -> Any:
        return self.parse([pick(_SAMPLE_SCALES) for _ in range(listed_or_all(site)[0])])

    def limit(self, bound: int) -> str:
        return "4 sample scales"

    def describe(self) -> str:
        return "list of floats"


Factors = Annotated[tuple[float | SymbolicFloat | None, ...], Scales()]


def _scaled(size: Size, scale: float | SymbolicFloat | None) -> Size:
    if scale is None:
        return unknown("resized")
    require(
        isinstance(scale, SymbolicFloat) or scale > 0,
        "a scale must be > 0, not {scale}",
        scale=scale,
    )
    try:
        return size if scale == 1 else scaled(size, scale)
    except ArithmeticError:
        return unknown("resized")


@rule("Resize")
def resize(
    x: Ranked,
    *,
    scales: Factors | None = None,
    sizes: Annotated[Sizes, Integers(low=0, lengths=listed_or_all)] | None = None,
    axes: AxisList | None = None,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
) -> Tensor:
    """Resamples the listed axes, by `scales` or to `sizes`."""
    require(bool(scales) != bool(sizes), "one of scales and sizes must be given")
    axes = axes or tuple(range(x.rank))
    old = [x.shape[axis] for axis in axes]
    if not sizes:
        factors = scales or ()
        require(len(factors) == len(old), "there must be {count} scales", count=len(old))
        return with_sizes(x, axes, list(map(_scaled, old, factors)))
    for size, wanted in zip(old, sizes, strict=True):
        message = "the size {size} cannot be resampled to {wanted}"
        require((size == 0) == (wanted == 0), message, size=size, wanted=wanted)
    if keep_aspect_ratio_policy == "stretch":
        return with_sizes(x, axes, sizes)
    top, bottom = sizes[0], old[0]
    for size, wanted in zip(old, sizes, strict=True):
        require(size >= 1, "an empty axis has no aspect ratio")
        is_less = wanted * bottom < top * size
        wins = is_less if keep_aspect_ratio_policy == "not_larger" else ~is_less
        top, bottom = select(wins, wanted, top), select(wins, size, bottom)
    return with_sizes(x, axes, [(2 * size * top + bottom) // (2 * bottom) for size in old])


@rule("Upsample")
def upsample(x: Ranked, *, scales: Factors) -> Tensor:
    """Resize, with no scale below 1."""
    fits = all(scale >= 1 for scale in scales if isinstance(scale, float))
    require(fits, "no scale may be below 1")
    return resize(x, scales=scales)


@rule("GridSample")
def grid_sample(x: Spatial, grid: Spatial) -> Tensor:
    """Reads each channel at the points of a grid."""
    require(x.rank == grid.rank, "the input and the grid must have one rank")
    require_shape("grid", grid, [x.shape[0], *grid.shape[1:-1], x.rank - 2])
    return x.like([*x.shape[:2], *grid.shape[1:-1]])


@rule("AffineGrid")
def affine_grid(
    theta: Cube, *, size: Annotated[Sizes, Integers(low=0, lengths=lambda _: [4, 5])]
) -> Tensor:
    """The grid on which GridSample applies an affine map to images of this size."""
    axes = len(size) - 2
    require_shape("theta", theta, [size[0], axes, axes + 1])
    return theta.like([size[0], *size[2:], axes])
