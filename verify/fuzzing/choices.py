"""The source of every random decision: a tape of bytes that Hypothesis draws, and can shrink."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random
from typing import TypeVar

import hypothesis
from hypothesis import strategies

Option = TypeVar("Option")
_TAPE_LENGTH = 128
_BATCH = 500  # Hypothesis remembers every example of a run, so a long campaign is many runs


class Choices:
    """Called with options, it picks one. A tape of zeros picks the first, which is the simplest."""

    def __init__(self, tape: bytes | str) -> None:
        self._tape = iter(tape if isinstance(tape, bytes) else b"")
        self.random = Random(tape)
        """It takes over where the tape ends."""

    def __call__(self, options: Sequence[Option], /) -> Option:
        byte = next(self._tape, None) if len(options) <= 64 else None
        return self.random.choice(options) if byte is None else options[byte % len(options)]

    def one_in(self, count: int) -> bool:
        return self(range(count)) == count - 1


TAPES = strategies.binary(min_size=_TAPE_LENGTH, max_size=_TAPE_LENGTH)


def drawn(name: str, seed: int, count: int) -> Iterator[Choices]:
    """Drawing is dear, so all operators share the tapes. Each reads them in a code of its own."""
    code = bytes([0, *Random(name).sample(range(1, 256), 255)])
    for start in range(0, count, _BATCH):
        tapes = _batch(f"{seed} {start}", min(_BATCH, count - start))
        yield from (Choices(each.translate(code)) for each in tapes)


@lru_cache(maxsize=16)
def _batch(seed: str, count: int) -> list[bytes]:
    tapes: list[bytes] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        backend="hypothesis",
        verbosity=hypothesis.Verbosity.quiet,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(TAPES)
    def collect(tape: bytes) -> None:
        tapes.append(tape)

    collect()
    return tapes
