"""Searching a shape function for all sizes. What it finds is then judged like any other call."""

from dataclasses import replace

from ...ops.calls import Call
from ...reports.records import Check
from ..checks import plain_example
from ..fuzzing.data import Example
from ..scopes.domain import Domain
from ..shape_functions.search import PathSearch
from .drivers import Driver

_MOST_PATHS = 1500
_HIGHEST_RANK = 3


def searched(name: str, domain: Domain, driver: Driver) -> tuple[list[Check], list[Example]]:
    """Returns the proof, if any, and the calls on which the function differs from our rule."""
    bounded = replace(domain, max_rank=min(domain.max_rank, _HIGHEST_RANK))
    search = PathSearch(bounded, driver.expression, _MOST_PATHS)
    calls = [_call(domain, trial.call) for trial in search.faults()]
    proof = Check("proof", name, "proved", search.scope, cases=search.structures)
    is_proved = not (calls or search.doubt or search.skip_reason)
    examples = (plain_example(domain.operator, call) for call in calls)
    return [proof] * is_proved, list(filter(None, examples))


def _call(domain: Domain, found: Call) -> Call:
    """Returns the call in the dtypes of the row, since the kernel is asked too."""
    slots = found.slots(domain.signature)
    dtypes = tuple(domain.dtypes_of(slots[slot.leader])[0] for slot in slots)
    return replace(found, dtypes=dtypes)
