"""Operators on boxes and regions of interest."""

from typing import Annotated

from ....shapes import Size, Sizes, clamp, unknown
from ...declaration.numeric import Integers
from ...declaration.tensor import Tensor
from .declaring import ONE, ZERO, Cube, Image, Matrix, PositionVector, Positive, require_shape, rule


@rule("NonMaxSuppression")
def non_max_suppression(
    boxes: Cube, scores: Cube, *, max_output_boxes_per_class: Size = ZERO
) -> Tensor:
    """The batch, class and position of each box that no better one overlaps."""
    batch, classes, count = scores.shape
    require_shape("boxes", boxes, [batch, count, 4])
    most = batch * classes * clamp(max_output_boxes_per_class, 0, count)
    return Tensor([unknown("selected", 0, most), 3], "int64")


@rule("RoiAlign")
def roi_align(
    x: Image,
    rois: Matrix,
    batch_indices: PositionVector,
    *,
    output_height: Positive = ONE,
    output_width: Positive = ONE,
) -> Tensor:
    """Resamples each region to a fixed size."""
    require_shape("rois", rois, [*batch_indices.shape, 4])
    return x.like([rois.shape[0], x.shape[1], output_height, output_width])


@rule("MaxRoiPool")
def max_roi_pool(
    x: Image,
    rois: Matrix,
    *,
    pooled_shape: Annotated[Sizes, Integers(low=1, lengths=lambda _: [2])],
) -> Tensor:
    """Pools each region to a fixed size."""
    require_shape("rois", rois, [rois.shape[0], 5])
    return x.like([rois.shape[0], x.shape[1], *pooled_shape])
