"""The source of every random decision: Hypothesis for the drawn cases, and a seed for the rest."""

from collections.abc import Callable, Sequence
from random import Random
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from hypothesis.internal.conjecture.data import ConjectureData

Option = TypeVar("Option")
SEEDS = range(10_000)
_WIDEST_DRAW = 100
"""Into a wider range of integers Hypothesis mixes constants from whatever modules are loaded."""
_DRAWN_ATTEMPTS = 8


class Choices:
    """Picks one of the options that it is called with. The first should be the simplest."""

    def __init__(self, seed: str | int) -> None:
        self.random = Random(seed)

    def __call__(self, options: Sequence[Option], /) -> Option:
        return self.random.choice(options)

    def one_in(self, count: int) -> bool:
        return self(range(count)) == count - 1

    def retry(self, attempt: Callable[["Choices"], Option | None], count: int) -> Option | None:
        """Returns the first result that is not None, out of at most `count` attempts."""
        return next(filter(None, (attempt(self) for _ in range(count))), None)


class HypothesisChoices(Choices):
    """Each pick is a draw of its own, so Hypothesis shrinks ranks, sizes and attributes apart."""

    def __init__(self, data: "ConjectureData") -> None:
        super().__init__(0)
        self._data, self._spans = data, 0

    def __call__(self, options: Sequence[Option], /) -> Option:
        if len(options) > _WIDEST_DRAW:
            start = self(range(0, len(options), _WIDEST_DRAW))
            return self(options[start : start + _WIDEST_DRAW])
        if type(options[0]) is int and not isinstance(options, range):
            # Numbers are repeated for weight. Side by side, a lower draw is never less simple.
            options = sorted(options, key=options.index)
        return options[self._data.draw_integer(0, len(options) - 1) if len(options) > 1 else 0]

    def retry(self, attempt: Callable[[Choices], Option | None], count: int) -> Option | None:
        for _ in range(min(count, _DRAWN_ATTEMPTS)):
            # Hypothesis copies between spans of one label, which would only give near duplicates.
            self._spans += 1
            self._data.start_span(self._spans)
            found = attempt(self)
            self._data.stop_span(discard=found is None)
            if found is not None:
                return found
        # The simplest draws would fail in the same way each time, and overrun Hypothesis's buffer.
        return Choices(self(SEEDS)).retry(attempt, count - _DRAWN_ATTEMPTS)
