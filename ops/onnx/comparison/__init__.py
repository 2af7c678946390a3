"""Whether one model keeps the interface of another.

`claims` says what that takes, `search` looks for a difference, and `verdict` weighs the two.
"""

from ....shapes import ShapeError
from ..analysis import refusing_malformed
from ..inference import Model, infer_model, stored_model
from .result import ModelComparison


def compare_models(first: Model, second: Model) -> ModelComparison:
    """Says whether the second model takes all the input sizes that the first takes, with outputs
    of the same shapes and dtypes.

    Raises ShapeError if either cannot be read, or if no sizes could make the first one run.
    """
    from .verdict import judged  # it loads Z3, of which inference has no need

    try:
        original = infer_model(first)
    except ShapeError as error:
        raise error.within("the first model") from None
    with refusing_malformed("the second model: "):
        return judged(original, stored_model(second))
