"""One call of a launcher in Triton's interpreter, as a reproducer makes it."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..judging.faults import SEEN_AS
from ..pytorch.operator import OBLIGATIONS
from .bodies import on_the_cpu
from .interpreter.launching import Configs, call_watched, interpreting
from .interpreter.watch import Watch


def watched(
    launcher: Callable[..., Any],
    *checks: str,
    configs: Configs = 0,
    device: Mapping[str, int] | None = None,
) -> Callable[..., Any]:
    """Returns the launcher, made to run on CPU tensors in Triton's interpreter, on watched memory.

    A call raises AssertionError if it breaks one of the `checks`. By default those are `in-bounds`,
    `covered` and `disjoint-writes`. `configs` has the position of the config for each call of an
    autotuner, and `device` the GPU's properties.
    """
    for name in set(checks).difference(OBLIGATIONS):
        raise ValueError(f"a run cannot be watched for {name!r}, only for {', '.join(OBLIGATIONS)}")

    def call(*arguments: Any, **keywords: Any) -> Any:
        with interpreting(Watch(sys.maxsize), configs, device) as watch:
            result = call_watched(watch, partial(on_the_cpu(launcher), **keywords), arguments)
        for found in filter(None, map(watch.violation_of, checks or SEEN_AS)):
            raise AssertionError(found.problem)
        if watch.obstacle:
            raise RuntimeError(watch.obstacle)
        return result

    return call
