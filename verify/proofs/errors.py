"""Errors in an operator's own statements. One that a real call meets is a fault, not a doubt."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ...ops.calls import Call
from ...shapes import ShapeError
from ...shapes.errors import SymbolicBranch
from ...shapes.rules.axes import RankNeeded
from ...shapes.rules.recording import Recording
from ..sources.blame import blame


class TracingError(Exception):
    def __init__(self, problem: str, call: Call | None) -> None:
        super().__init__(problem)
        self.call = call
        """A call on which the statement fails too, if one is known."""


@contextmanager
def blaming(statement: str, witness: Callable[[], Call | None]) -> Iterator[None]:
    """Turns what a statement raises on symbols into a TracingError."""
    try:
        yield
    except (Exception, RankNeeded) as error:
        call = None if isinstance(error, SymbolicBranch | RankNeeded) else witness()
        where = "" if call else "on symbols, "
        raise TracingError(f"{where}{statement} raises {blame(error)}", call) from error


def first_failing(statement: Callable[[Call], object], calls: Iterable[Call | None]) -> Call | None:
    """Returns the first call on whose plain numbers a statement raises, other than to refuse."""
    for call in filter(None, calls):
        try:
            Recording().run(statement, call)
        except ShapeError:
            continue
        except Exception:
            return call
    return None
