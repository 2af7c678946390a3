"""The Hypothesis strategy of an operator's examples, and a run of Hypothesis over it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.errors import Flaky
from hypothesis.strategies import SearchStrategy

from ...codegen.cache import hypothesis_folder
from ...ops.calls import Call
from .calls import Generator
from .choices import Choices, HypothesisChoices
from .data import Example, fill

if TYPE_CHECKING:
    from hypothesis.internal.conjecture.data import ConjectureData

Drawn = TypeVar("Drawn")
_ATTEMPTS = 12


class Examples(SearchStrategy[Example]):
    """Examples whose calls are `valid`, probably invalid or, for None, mostly valid.

    The fuzz check draws from it, and so do users, through `strategies.calls`.
    """

    def __init__(
        self,
        generator: Generator,
        valid: bool | None = None,
        accepts: Callable[[Example], bool] = lambda _: True,
    ) -> None:
        super().__init__()
        self._generator, self._accepts = generator, accepts
        draws = {None: generator.mixed, True: generator.valid, False: generator.invalid}
        self._draw_call: Callable[[Choices], Call | None] = draws[valid]  # type: ignore[assignment]

    def do_draw(self, data: "ConjectureData") -> Example:
        return self.draw_with(HypothesisChoices(data)) or hypothesis.reject()

    def draw_with(self, pick: Choices) -> Example | None:
        return pick.retry(self._attempt, _ATTEMPTS)

    def _attempt(self, pick: Choices) -> Example | None:
        call = self._draw_call(pick)
        example = call and fill(self._generator.domain.operator, call, pick)
        return example if example and self._accepts(example) else None

    def __repr__(self) -> str:
        return f"calls({self._generator.domain.operator.name!r})"


class _ExampleFailedError(Exception):
    """How Hypothesis is told that an example fails."""


def drawn(draw: Callable[[Choices], Drawn], seed: str, count: int) -> list[Drawn]:
    """Returns what `draw` makes of that many sequences of Hypothesis's choices."""
    found: list[Drawn] = []

    @hypothesis.strategies.composite
    def strategy(draw_from: Any) -> None:
        found.append(
            draw(HypothesisChoices(draw_from(hypothesis.strategies.data()).conjecture_data))
        )

    if count:
        search(strategy(), lambda _: False, seed, count, shrinks=False)
    return found


def search(
    examples: SearchStrategy[Drawn],
    fails: Callable[[Drawn], bool],
    seed: str,
    count: int,
    shrinks: bool,
) -> Drawn | None:
    """Returns the example that Hypothesis ends on, if one of at most `count` fails."""
    failing: list[Drawn] = []

    def test(example: Drawn) -> None:
        if fails(example):
            failing.append(example)
            raise _ExampleFailedError

    # All are stated, so that none comes from the user's profile.
    settings = hypothesis.settings(
        max_examples=count,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrinks],
        backend="hypothesis",
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    # `given` refuses to be called inside the user's own test, which it knows by the thread.
    with ThreadPoolExecutor(1, "shapeproof given") as elsewhere:
        given = elsewhere.submit(hypothesis.given, examples).result()
    # Hypothesis keeps files even with no database, by default in the working directory.
    home: Any = storage_directory(intent_to_write=False)
    try:
        # The caller runs a failure again.
        with hypothesis_folder() as folder, suppress(_ExampleFailedError, Flaky):
            set_hypothesis_home_dir(folder)
            hypothesis.seed(seed)(settings(given(test)))()
    finally:
        set_hypothesis_home_dir(getattr(home, "path", home))  # older versions give the path itself
    return failing[-1] if failing else None
