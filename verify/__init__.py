"""Checking operators: proofs, fuzzing, outside kernels and shape functions.

Only the names below, and those of `strategies` and `audit`, are public. They load on first use, so
that `verify-ops --help` and an idle pytest plugin stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..reports.layouts import laid_out as laid_out
    from .checks import check_kernel as check_kernel
    from .checks import check_names as check_names
    from .checks import check_operator as check_operator
    from .implementations.adapter import Dispatch as Dispatch
    from .implementations.native import CFunction as CFunction
    from .implementations.native import LLVMFunction as LLVMFunction
    from .implementations.subjects import Run as Run
    from .implementations.subjects import Subject as Subject
    from .implementations.torch import TorchOp as TorchOp
    from .implementations.tvm import TVMFunction as TVMFunction
    from .judging.faults import Fault as Fault
    from .judging.faults import Unsupported as Unsupported
    from .pytorch.operator import from_torch as from_torch
    from .results.replays import replay as replay
    from .shape_functions import check_shape_fn as check_shape_fn
    from .triton.watching import watched as watched

_MODULES = {
    "CFunction": ".implementations.native",
    "Dispatch": ".implementations.adapter",
    "Fault": ".judging.faults",
    "LLVMFunction": ".implementations.native",
    "Run": ".implementations.subjects",
    "Subject": ".implementations.subjects",
    "TVMFunction": ".implementations.tvm",
    "TorchOp": ".implementations.torch",
    "Unsupported": ".judging.faults",
    "check_kernel": ".checks",
    "check_names": ".checks",
    "check_operator": ".checks",
    "check_shape_fn": ".shape_functions",
    "from_torch": ".pytorch.operator",
    "laid_out": "..reports.layouts",
    "replay": ".results.replays",
    "watched": ".triton.watching",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
