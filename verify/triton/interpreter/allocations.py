"""Which bytes of the memory that a launcher left uninitialised have been written since."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ....ops import Data
from .excerpts import run_sparingly
from .regions import Region

_UNINITIALISED = {
    f"aten::{name}"
    for name in (
        *("empty", "empty_like", "empty_strided", "empty_permuted"),
        *("new_empty", "new_empty_strided"),
    )
}
_COPIES = {"aten::clone", "aten::_to_copy", "aten::copy_"}
_SPREADING = _COPIES | {
    f"aten::{name}"
    for name in (
        *("add", "sub", "mul", "div", "neg", "abs", "sqrt", "rsqrt", "exp", "log", "flip"),
        *("sum", "mean", "amax", "amin", "cumsum", "cat", "stack", "mm", "bmm", "mv"),
    )
}
"""With these, a result that depends on garbage is one to which a NaN would spread."""
_MOST_BYTES = 1 << 28
_FRESH, _UPDATED, _WRITTEN = range(3)
"""An atomic or a `+=` changes an element, but what it leaves still depends on the garbage."""


class Allocations(TorchDispatchMode):  # type: ignore[misc]
    """Poisons what `torch.empty` returns, and notes what PyTorch's own operators write."""

    def __init__(self, is_excerpt: bool, poison: int) -> None:
        super().__init__()
        self._is_excerpt, self._poison = is_excerpt, poison
        self.may_have_read_garbage = False
        self.sources: dict[int, tuple[int, Data]] = {}
        """For the key of what was computed from garbage: the garbage's key, and its mask."""
        self._fresh: dict[int, tuple[Any, Data]] = {}
        """For each storage's key: the storage, and the state of each byte."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else the first operator imports Dynamo, which takes seconds

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        options = dict(kwargs or {})
        if op.namespace not in ("aten", "prims") and (keys := _keys_of_body(op)):
            with self:  # a mode is off inside the operator that it handles
                return op.redispatch(keys, *args, **options)
        if self._is_excerpt:
            return run_sparingly(op, args, options)
        name = op._schema.name
        for tensor in () if op.is_view or name in _UNINITIALISED else tree_leaves((args, options)):
            if getattr(tensor, "layout", None) == torch.strided:
                self.note_read(Region("", tensor))
        spread = self._spread(op, args, options) if name in _SPREADING else None
        result = op(*args, **options)
        if name in _UNINITIALISED:
            self._add(result)
        elif name == "aten::resize_" and (region := Region("", result)).key in self._fresh:
            _as_bytes(region.storage)[len(self._fresh[region.key][1]) :] = self._poison
        elif op._schema.is_mutable and torch.Tag.inplace_view not in op.tags:
            is_update = torch.Tag.pointwise in op.tags and name[-1] == "_" and "fill" not in name
            for tensor in _mutated(op, args, options):
                if (region := Region("", tensor)).key in self._fresh:
                    self.note(region, region.offsets(), is_update)
        if spread is not None:
            self._inherit(result, *spread)
        return result

    def note(self, region: Region, offsets: Data, is_update: bool = False) -> None:
        if region.key in self._fresh:
            states, places = self._states(region), region.bytes_of(offsets)
            states[places] = np.maximum(states[places], _UPDATED) if is_update else _WRITTEN

    def note_read(self, region: Region, offsets: Data | None = None) -> None:
        if region.key in self._fresh:
            places = slice(None) if offsets is None else region.bytes_of(offsets)
            self.may_have_read_garbage |= bool((self._states(region)[places] != _WRITTEN).any())

    def unwritten(self, tensor: Any) -> Data | None:
        """Returns a mask of the elements that nothing wrote, unless it was born initialised."""
        is_strided = getattr(tensor, "layout", None) == torch.strided
        if not is_strided or (region := Region("", tensor)).key not in self._fresh:
            return None
        places = region.bytes_of(region.offsets())
        states = self._states(region)[places]
        # C code or NumPy writes unseen, but then the poison is gone.
        is_fresh = (states == _FRESH) & (_as_bytes(region.storage)[places] == self._poison)
        return np.asarray((is_fresh | (states == _UPDATED)).all(axis=-1))

    def _add(self, tensor: Any) -> None:
        if tensor.layout != torch.strided or tensor.is_meta:
            return
        if (storage := tensor.untyped_storage()).nbytes() > _MOST_BYTES:
            raise MemoryError("a tensor is too large to watch")
        _as_bytes(storage)[:] = self._poison
        self._fresh[storage._cdata] = storage, np.zeros(storage.nbytes(), np.uint8)

    def _spread(
        self, op: Any, args: Sequence[Any], options: Mapping[str, Any]
    ) -> tuple[Data, tuple[int, Data] | None] | None:
        """Returns the mask of a result's garbage and its source, if any operand holds some."""
        operands = tree_leaves(list(args[op._schema.name == "aten::copy_" :]))
        masks = [(x, mask) for x in operands if (mask := self.unwritten(x)) is not None]
        if not (masks := [pair for pair in masks if pair[1].any()]) or "out" in options:
            return None

        def shadow(tensor: Any) -> Any:
            mask = next((mask for x, mask in masks if x is tensor), np.zeros(tensor.shape, bool))
            return torch.from_numpy(np.where(mask, np.nan, np.ones(mask.shape)))

        kept = {name: x for name, x in options.items() if name == "rounding_mode"}
        garbage = op(*tree_map_only(torch.Tensor, shadow, tuple(args)), **kept).isnan().numpy()
        key = masks[0][0].untyped_storage()._cdata
        own = None if op._schema.name in _COPIES else (key, masks[0][1])
        return garbage, self.sources.get(key, own)

    def _inherit(self, result: Any, garbage: Data, source: tuple[int, Data] | None) -> None:
        if result.layout != torch.strided or result.is_meta:
            return
        if (region := Region("", result)).key not in self._fresh:
            states = np.full(region.storage.nbytes(), _WRITTEN, np.uint8)
            self._fresh[region.key] = region.storage, states
        self._states(region)[region.bytes_of(region.offsets()[garbage])] = _UPDATED
        self.sources |= {region.key: source} if source else {}

    def _states(self, region: Region) -> Data:
        storage, states = self._fresh[region.key]
        if (growth := storage.nbytes() - len(states)) > 0:  # by `resize_`, or as an `out=`
            states = np.pad(states, (0, growth))
            self._fresh[region.key] = storage, states
        return states


def _as_bytes(storage: Any) -> Data:
    return np.ctypeslib.as_array(
        (np.ctypeslib.as_ctypes_type(np.uint8) * storage.nbytes()).from_address(storage.data_ptr())
    )


def _keys_of_body(op: Any) -> Any:
    """Returns the way to a custom op's own code, even if it is registered for CUDA only."""
    key = torch._C.DispatchKey
    for registered, entered in (
        (key.CUDA, key.CUDA),
        (key.CPU, key.CPU),
        (key.CompositeExplicitAutograd, key.CPU),
    ):
        if op.py_kernels.get(registered) is None and op.has_kernel_for_dispatch_key(registered):
            return torch._C.DispatchKeySet(entered)
    return None


def _mutated(op: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Iterator[Any]:
    for at, parameter in enumerate(op._schema.arguments):
        if parameter.alias_info is not None and parameter.alias_info.is_write:
            given = args[at] if at < len(args) else options.get(parameter.name)
            yield from (
                x for x in tree_leaves(given) if x is not None and x.layout == torch.strided
            )
