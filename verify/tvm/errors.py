"""What the front end raises in the place of a guess."""

from pathlib import PurePath
from typing import Any


class NotModelledError(Exception):
    def __init__(self, what: str, node: Any = None) -> None:
        span = getattr(node, "span", None)
        span = getattr(span, "spans", [span])[-1]
        place = f" ({PurePath(span.source_name.name).name}:{span.line})" if span else ""
        super().__init__(f"{what} is not modelled{place}")
