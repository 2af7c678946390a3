"""Checking an ordinary Python shape function against an operator's rule."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ... import ops
from ...reports import Check, Status
from ..scopes.domain import Domain
from ..sources.watchdog import watching
from .search import MAX_PATHS, PathSearch

__all__ = ["check_shape_fn"]


@watching()
def check_shape_fn(
    op: str | ops.Operator,
    fn: Callable[..., Any],
    *,
    attrs: Mapping[str, Any] | None = None,
    dtypes: Iterable[object] | None = None,
    max_rank: int = 3,
    max_paths: int = MAX_PATHS,
    valid_only: bool = False,
) -> Check:
    """Proves that `fn(*shapes, **attrs)` accepts the rule's calls and gives its shapes.

    `attrs` pins attributes, and `dtypes` restricts the data inputs. Past `max_paths` paths through
    `fn`, the result is unknown. With `valid_only`, it may do anything with a call that the rule
    refuses.
    """
    if not callable(fn):
        raise TypeError(f"expected a shape function, got {fn!r}")
    search = PathSearch(Domain.of(ops.get(op), max_rank, dtypes, attrs), fn, max_paths, valid_only)
    faults = [trial.counterexample() for trial in search.kinds_of_fault()]
    found = next(iter(faults), None)
    status: Status = "skipped" if search.skip_reason else "unknown" if search.doubt else "proved"
    reason = found.problem if found else search.skip_reason or search.doubt
    details = search.scope, reason, search.structures, found, {"paths": search.paths}
    return Check(
        "proof", "shape function", "refuted" if found else status, *details, further=faults[1:]
    )
