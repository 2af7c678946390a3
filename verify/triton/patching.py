"""Attributes of PyTorch and Triton, replaced for a while."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

Patch = tuple[Any, str, Any]
"""An object, the name of an attribute, and its new value."""
_ABSENT = object()


@contextmanager
def patched(*patches: Patch) -> Iterator[None]:
    """A launch applies hundreds, for which `unittest.mock` takes a hundred times as long."""
    originals = [(owner, name, vars(owner).get(name, _ABSENT)) for owner, name, _ in patches]
    try:
        for patch in patches:
            setattr(*patch)
        yield
    finally:
        for owner, name, original in originals:
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
