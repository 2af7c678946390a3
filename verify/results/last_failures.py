"""The last counterexample of each fuzz check, which its next run tries before any other case."""

from contextlib import suppress

from ...codegen.cache import FORMATS, entry_path, note_use, note_write
from ...reports import as_json
from ...reports.files import read_record, write_json
from ...reports.records import Counterexample
from ..fuzzing.data import Example
from ..scopes.domain import Domain
from .stored import example_of

FORMAT = FORMATS["failures"]


class LastFailure:
    """It is only ever a case to try, so a stale or damaged one is passed over."""

    def __init__(self, domain: Domain, check: str, kernel: str | None) -> None:
        self._operator = operator = domain.operator
        # With the bounds in the key, no check gets a call or elements that it would never draw.
        bounds = domain.max_rank, domain.dtypes, domain.pins, operator.floats
        ranges = [tensor.spec.bounds for tensor in operator.signature.inputs]
        key = operator.module, operator.name, check, kernel, bounds, ranges
        self._path = entry_path("failures", repr(key), ".json")

    def load(self) -> tuple[Example, str] | None:
        """Returns the example, and what was wrong with it."""
        with suppress(OSError, ValueError):
            found = read_record(Counterexample, self._path, FORMAT)
            note_use(self._path)
            return example_of(self._operator, found), found.problem
        return None

    def store(self, found: Counterexample | None) -> None:
        with suppress(OSError, TypeError):  # a full disk, or an attribute that JSON cannot hold
            if found is None:
                self._path.unlink()
            else:
                write_json(self._path, {"format": FORMAT, **as_json(found)})
                note_write(self._path)
