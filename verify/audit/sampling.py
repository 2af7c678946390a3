"""Choosing the calls of a route that cannot afford them all."""

from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np

from ..fuzzing.choices import Choices
from .adapters import Route
from .questions import Question

Questions = list[Question]
_FEWEST, _MOST_VARIED = 8, 16


def sample(questions: Questions, route: Route, seed: int) -> tuple[Questions, Questions]:
    """Picks some by chance, after up to half that are valid and as unlike each other as can be.

    The second list has the valid calls that are left.
    """
    left = [question for question in questions if route.takes(question.case)]
    count = max(round(len(left) * route.share), _FEWEST)
    Choices(f"{route.name} {seed}").random.shuffle(left)
    if count >= len(left):
        return left, []
    features = {at: set(_features(x)) for at, x in enumerate(left) if x.is_valid}
    seen: Counter[Hashable] = Counter()
    varied: list[int] = []
    while features and len(varied) < min(count // 2, _MOST_VARIED):
        varied.append(max(features, key=lambda at: sum(0.25 ** seen[x] for x in features[at])))
        seen.update(features.pop(varied[-1]))
    others = (at for at in range(len(left)) if at not in varied)
    ordered = [left[at] for at in [*varied, *others]]
    return ordered[:count], [question for question in ordered[count:] if question.is_valid]


def _features(question: Question) -> Iterator[Hashable]:
    for position, array in enumerate(question.example.arrays[:3]):
        yield from ((position, array.dtype), (position, "rank", array.ndim))
        yield from ((position, "size", min(size, 2)) for size in array.shape)
        sorts = {"nan": np.isnan(array), "zero": array == 0, "negative": array < 0}
        yield from ((position, array.dtype.kind, x) for x, is_so in sorts.items() if is_so.any())
    for name, value in question.example.call.attributes:
        for entry in value if isinstance(value, tuple) and value else [value]:
            yield name, max(min(entry, 2), -2) if isinstance(entry, int | float) else entry
