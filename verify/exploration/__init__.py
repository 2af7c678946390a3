"""The path explorer: plain Python runs on symbolic integers, and forks at each open branch."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .execution import Execution
from .path import Inputs, Start
from .solving import Solver

__all__ = ["Execution", "Inputs", "explore"]
Path = TypeVar("Path", bound=Execution)


def explore(
    function: Callable[..., Any],
    inputs: Inputs,
    solver: Solver | None = None,
    run: Callable[[Callable[..., Any], Inputs, Start], Path] = Execution,  # type: ignore[assignment]
) -> Iterator[Path]:
    """Yields each path through `function`: its `conditions`, and its `result` or `refusal`.

    If none has a `doubt`, the paths cover all inputs. There may be no end to them.
    """
    solver = solver or Solver()
    waiting = [Start(model) for model in inputs.first_model()]
    while waiting:
        start = waiting.pop()
        path = run(function, inputs, start)
        if not (path.doubt or path.replays()):
            # A first call may fill a cache. It must still come to the end that later calls do.
            warm = run(function, inputs, start)
            if warm.doubt or warm.summary != path.summary or not warm.replays():
                path.note_doubt("the function does not treat symbolic and plain integers alike")
            path.footprint = warm.footprint
        waiting += path.alternatives(solver)
        yield path
