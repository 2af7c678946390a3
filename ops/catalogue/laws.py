"""Laws that several families obey. Rules, computes and references use nothing from here."""

from ...shapes import Condition, Size, Sizes, all_of, any_of, per_axis
from .. import Tensor

Conditions = tuple[Condition, ...]


def has_shape(tensor: Tensor, shape: Sizes) -> Conditions:
    """The same rank and the same sizes, in a form that can be proved at any rank."""

    def on_axis(size: Size | None, wanted: Size | None) -> Condition:
        return Condition(size is not None and wanted is not None and size == wanted)

    return per_axis(on_axis, tensor.shape, shape, fill=None)


def shape_is_kept(out: Tensor, data: Tensor, *_: Tensor) -> Conditions:
    return has_shape(out, data.shape)


def stretches_only_ones(out: Tensor, *inputs: Tensor) -> Conditions:
    """Each size is the output's or 1, and the output's is one of them."""

    def on_axis(result: Size | None, *aligned: Size | None) -> Condition:
        sizes = [size for size in aligned if size is not None]
        if result is None:
            return Condition(False)
        fits = all_of((size == result) | (size == 1) for size in sizes)
        return fits & any_of(size == result for size in sizes)

    return per_axis(on_axis, out.shape, *(each.shape for each in inputs), fill=None)
