"""Checking an ordinary Python shape function against an operator's rule."""

from collections.abc import Callable, Mapping
from typing import Any

from ... import ops
from ...reports import Check, Status
from ..scopes.domain import Domain
from ..sources.watchdog import watching
from .search import MAX_PATHS, Search

__all__ = ["check_shape_fn"]


@watching()
def check_shape_fn(
    op: str | ops.Operator,
    fn: Callable[..., Any],
    *,
    attrs: Mapping[str, Any] | None = None,
    max_rank: int = 3,
    max_paths: int = MAX_PATHS,
) -> Check:
    """Prove that `fn(*shapes, **attrs)` accepts the rule's calls and gives its shapes.

    `attrs` pins attributes. Past `max_paths` paths through `fn`, the result is unknown.
    """
    if not callable(fn):
        raise TypeError(f"expected a shape function, got {fn!r}")
    search = Search(Domain.of(ops.get(op), max_rank, attrs=attrs), fn, max_paths)
    fault = next(search.faults(), None)
    status: Status = "skipped" if search.skip_reason else "unknown" if search.doubt else "proved"
    return Check(
        "proof",
        "shape function",
        "refuted" if fault else status,
        search.domain.scope(),
        fault.counterexample.problem if fault else search.skip_reason or search.doubt,
        search.structures,
        fault.counterexample if fault else None,
        {"paths": search.paths},
    )
