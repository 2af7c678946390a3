"""A few programs of a call that is too large to run. Its large tensors have no memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from .accesses import ProgramId

LARGEST_IN_MEMORY = 1 << 20


@dataclass(frozen=True)
class Excerpt:
    launch: int
    programs: tuple[ProgramId, ...]
    contents: Mapping[int, tuple[Mapping[int, int], int]] = field(default_factory=dict)
    """For the key of each argument's storage: some elements by offset, and the others' value."""


class ExcerptEnded(BaseException):
    """The launch of an excerpt is done. What follows would need its results."""


def run_sparingly(op: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Runs an operator of PyTorch. If it takes or makes a large tensor, it gives a meta tensor."""
    is_placed = any(x.name == "device" and x.kwarg_only for x in op._schema.arguments)
    takes_large = any(map(_is_large, tree_leaves((args, options))))
    if (takes_large or is_placed) and not (op.is_view or op._schema.is_mutable):
        blanks, named = tree_map_only(torch.Tensor, _without_memory, (args, dict(options)))
        result = op(*blanks, **named | ({"device": torch.device("meta")} if is_placed else {}))
        if takes_large or result.untyped_storage().nbytes() > LARGEST_IN_MEMORY * result.itemsize:
            return result
    return op(*args, **options)


def _is_large(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_meta or value.numel() > LARGEST_IN_MEMORY)


def _without_memory(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
