"""The operators of `ai.onnx.ml`: the encoders and predictors that scikit-learn's models become."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from ....shapes import DType, Size, Sizes, product, require, total
from ...declaration.numeric import Integers
from ...declaration.sampled import ListOf
from ...declaration.tensor import Input, Tensor
from .declaring import ONE, Positive, Ranked, Rows, rule
from .pointwise import unary

classical = partial(rule, domain="ai.onnx.ml")
classical("Binarizer")(unary)

Floats = Annotated[tuple[float, ...], ListOf(float)]
Numbers = Annotated[tuple[int, ...], ListOf(int)]
Names = Annotated[tuple[str, ...], ListOf(str, [[], ["a", "b"], ["a", "b", "c"]])]
Labels = Annotated[tuple[int, ...], ListOf(int, [[], [0], [0, 1], [0, 1, 2], [0, 1, 2, 3]])]
_Weights = Annotated[tuple[float, ...], ListOf(float, [[1.0] * n for n in (1, 2, 3, 4, 6, 12)])]


def _samples(x: Tensor) -> Size:
    """A vector is one sample."""
    return x.shape[0] if x.rank > 1 else ONE


def _classes(numbers: Sequence[int], names: Sequence[str]) -> tuple[int, str]:
    """Returns the number of labels, and their dtype."""
    require(bool(numbers) != bool(names), "there must be labels, either integers or strings")
    return len(numbers or names), "string" if names else "int64"


def _labelled(x: Tensor, dtype: str, scores: int) -> list[Tensor]:
    return [Tensor([_samples(x)], dtype), Tensor([_samples(x), scores], "float32")]


def _require_features(x: Tensor, weights: int, each: Size | int) -> None:
    message = "{weights} weights are too few for {each} times {features} features"
    features = x.shape[-1]
    require(features * each <= weights, message, weights=weights, each=each, features=features)


@classical("ArrayFeatureExtractor")
def extract_features(
    x: Ranked, y: Annotated[Tensor, Input(positions=True, indexes=("x", -1))]
) -> Tensor:
    """Reads the last axis at all the positions in `y`. A vector gives one row."""
    count = product(y.shape)
    require((count >= 1) & (x.shape[-1] >= 1), "there must be a feature to extract")
    return x.like([*(x.shape[:-1] or [1]), count])


@classical("CategoryMapper")
def map_categories(x: Tensor) -> Tensor:
    """Maps strings to integers, or integers to strings."""
    return Tensor(x.shape, "int64" if x.dtype is DType("string") else "string")


@classical("LabelEncoder")
def encode_labels(
    x: Tensor, *, values_int64s: Labels = (), values_strings: Names = (), values_floats: Floats = ()
) -> Tensor:
    """Maps each key to its value. In a model, `values_tensor` may give those too."""
    lists = {"int64": values_int64s, "string": values_strings, "float32": values_floats}
    dtypes = [dtype for dtype, values in lists.items() if values]
    require(len(dtypes) == 1, "there must be one list of values")
    return Tensor(x.shape, dtypes[0])


@classical("OneHotEncoder")
def encode_one_hot(x: Tensor, *, cats_int64s: Labels = (), cats_strings: Names = ()) -> Tensor:
    """Adds a last axis, with an entry for each category."""
    return Tensor([*x.shape, _classes(cats_int64s, cats_strings)[0]], "float32")


@classical("FeatureVectorizer")
def join_features(*x: Ranked, inputdimensions: Annotated[Sizes, Integers(low=0)]) -> Tensor:
    """Joins the features of each sample, padded or cut to `inputdimensions`."""
    require(len(inputdimensions) == len(x), "inputdimensions must have an entry for each input")
    for other in x[1:]:
        require(_samples(other) == _samples(x[0]), "the inputs must have as many samples each")
    return Tensor([_samples(x[0]), total(inputdimensions)], "float32")


@classical("Imputer")
def impute(x: Ranked) -> Tensor:
    """Replaces the elements that are missing."""
    return x.like(x.shape)


@classical("Normalizer")
def normalize(x: Rows) -> Tensor:
    """Divides each sample by its norm."""
    return Tensor(x.shape, "float32")


@classical("Scaler")
def rescale(x: Ranked, *, scale: Floats) -> Tensor:
    """Shifts and scales the features, all alike or each in its own way."""
    features = x.shape[min(x.rank - 1, 1)]
    fits = (len(scale) == 1) | ((features == len(scale)) & bool(scale))
    message = "{count} scales do not fit {features} features"
    require(fits, message, count=len(scale), features=features)
    return Tensor(x.shape, "float32")


@classical("LinearRegressor")
def linear_regressor(x: Rows, *, coefficients: _Weights, targets: Positive = ONE) -> Tensor:
    """A weighted sum of the features for each target."""
    _require_features(x, len(coefficients), targets)
    return Tensor([_samples(x), targets], "float32")


@classical("LinearClassifier")
def linear_classifier(
    x: Rows,
    *,
    coefficients: _Weights,
    intercepts: Floats = (),
    classlabels_ints: Labels = (),
    classlabels_strings: Names = (),
) -> list[Tensor]:
    """The label of each sample, and its scores. One intercept may serve two classes."""
    labels, dtype = _classes(classlabels_ints, classlabels_strings)
    rows = len(intercepts) or 1
    fits = not intercepts or (labels == 2 if rows == 1 else labels >= rows)
    require(fits and len(coefficients) % rows == 0, "the intercepts do not fit the other lists")
    _require_features(x, len(coefficients), rows)
    return _labelled(x, dtype, labels if rows == 1 else rows)


@classical("SVMRegressor")
def support_vector_regressor(x: Rows) -> Tensor:
    """The prediction for each sample."""
    return Tensor([_samples(x), 1], "float32")


@classical("SVMClassifier")
def support_vector_classifier(
    x: Rows,
    *,
    classlabels_ints: Labels = (),
    classlabels_strings: Names = (),
    vectors_per_class: Labels = (),
    prob_a: Annotated[tuple[float, ...], ListOf(float, [[], [1.0], [1.0] * 3, [1.0] * 6])] = (),
) -> list[Tensor]:
    """The label of each sample, and a score for each class or, uncalibrated, each pair of them."""
    labels, dtype = _classes(classlabels_ints, classlabels_strings)
    fits = not any(vectors_per_class) or len(vectors_per_class) == labels
    require(fits, "each class must have its number of vectors")
    pairs = labels * (labels - 1) // 2 if any(vectors_per_class) else 0
    require(not prob_a or len(prob_a) >= pairs, "prob_a must calibrate each pair of classes")
    return _labelled(x, dtype, max(pairs, 2) if pairs and not prob_a else labels)


@classical("TreeEnsembleRegressor")
def forest_regressor(x: Rows, *, n_targets: Positive) -> Tensor:
    """The trees' prediction of each target."""
    return Tensor([_samples(x), n_targets], "float32")


@classical("TreeEnsemble")
def forest(x: Rows, *, n_targets: Positive) -> Tensor:
    """The trees' prediction of each target, in the dtype of the features."""
    return x.like([_samples(x), n_targets])


@classical("TreeEnsembleClassifier")
def forest_classifier(
    x: Rows, *, classlabels_int64s: Labels = (), classlabels_strings: Names = ()
) -> list[Tensor]:
    """The label of each sample, and the trees' score of each class."""
    labels, dtype = _classes(classlabels_int64s, classlabels_strings)
    return _labelled(x, dtype, labels)
