"""A GPU for the top level of a module.

A property that is only put in a global variable gets other values later, so that proofs cover them
all. What is computed from one holds for one GPU, and then nothing is proved.
"""

import dis
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any
from weakref import ref

import torch
from torch.utils._pytree import tree_map_only
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction
from triton.testing import Mark

from ..exploration.monitor import is_library
from ..sources.blame import shortened
from .devices import ANSWERS, DEFAULTS, FIXED, HELD, Moving, answers
from .importing import NEED_A_GPU
from .interpreter.launching import launching_in
from .interpreter.watch import Watch
from .patching import patched

DOUBTS: dict[str, str] = {}
"""By the name of a module, why nothing can be proved of its launchers for every GPU."""
_MOST_STEPS = 60_000
_UNCHANGED = ("is_available", "device_count", "is_bf16_supported")
"""These work without a GPU, so a module that relies on them loads as it always has."""


@contextmanager
def answering(earlier_modules: set[str]) -> Iterator[None]:
    if torch.cuda.is_available():
        yield
        return
    asked, before = _Asked(), ANSWERS.total()
    with (
        patched(
            *(patch for patch in answers(asked) if patch[1] not in _UNCHANGED),
            *((kind, "run", _interpreted) for kind in (JITFunction, Autotuner)),
            (Mark, "run", lambda *_, **__: None),  # a benchmark has nothing to time
        ),
        Moving(torch.device("cpu")),
    ):
        yield
    modules = {name: sys.modules[name] for name in sys.modules.keys() - earlier_modules}
    NEED_A_GPU.update(modules if ANSWERS.total() > before else ())
    if doubt := asked.settle([x for x in modules.values() if type(x) is ModuleType]):
        DOUBTS.update(dict.fromkeys(modules, doubt))


def _interpreted(kernel: Any, /, *args: Any, **options: Any) -> Any:
    args, options = tree_map_only(_Unused, operator.index, (args, options))
    with launching_in(Watch(_MOST_STEPS)):
        return kernel.run(*args, **options)


class _Asked(dict[str, Any]):
    def __init__(self) -> None:
        self._doubt, self._is_settled = "", False
        self._given: list[tuple[ref[_Unused], str]] = []

    def __missing__(self, name: str) -> Any:
        if self._is_settled:  # the module has kept the record, and a launcher reads it
            return getattr(torch.cuda.get_device_properties(0), name)
        if name in FIXED or name not in DEFAULTS:
            return DEFAULTS[name]
        frame = _authors_frame()
        doubt = (
            f"the module computes with the GPU's `{name}` "
            f"({shortened(frame.f_code.co_filename)}:{frame.f_lineno}) while it is imported, so a "
            "proof would hold for one GPU only; do that in the launcher, or under `__main__`"
        )
        if not _is_only_stored(frame) or name in ("major", "minor", "name"):
            self._note(doubt)
            return DEFAULTS[name]
        value = _Unused(name, lambda: self._note(doubt))
        self._given.append((ref(value), doubt))
        return value

    def settle(self, modules: list[ModuleType]) -> str:
        """Puts numbers in the variables. Returns a doubt if a property went anywhere else."""
        self._is_settled = True
        for module in modules if self._given else ():
            held = {key: x.name for key, x in vars(module).items() if type(x) is _Unused}
            vars(module).update({key: DEFAULTS[name] for key, name in held.items()})
            HELD.extend((module, key, name) for key, name in held.items())
        return self._doubt or next(
            (doubt for value, doubt in self._given if value() is not None), ""
        )

    def _note(self, doubt: str) -> None:
        self._doubt = self._doubt or doubt


class _Unused:
    """A number that tells when a function which runs at import uses it."""

    def __init__(self, name: str, note_use: Callable[[], None]) -> None:
        self.name, self._note_use = name, note_use

    def __index__(self) -> int:
        self._note_use()
        return int(DEFAULTS[self.name])

    def __format__(self, style: str = "") -> str:
        return format(operator.index(self), style)

    __str__ = __format__


def _as_an_int(method: str) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        plain = (operator.index(x) if type(x) is _Unused else x for x in operands)
        own, *others = plain
        return getattr(float(own) if float in map(type, others) else own, method)(*others)

    return apply


for _name in ("add", "sub", "mul", "floordiv", "truediv", "mod", "pow", "lshift", "rshift", "and"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(_Unused, _method, _as_an_int(_method))
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "bool", "hash", "neg"):
    setattr(_Unused, f"__{_name}__", _as_an_int(f"__{_name}__"))


def _authors_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and is_library(frame.f_globals.get("__name__"), frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _is_only_stored(frame: FrameType) -> bool:
    """Whether the top level puts the value in a variable, which it then does not read."""
    steps = [x for x in dis.get_instructions(frame.f_code) if x.opname != "EXTENDED_ARG"]
    done = [step for step in steps if step.offset <= frame.f_lasti]
    following = steps[len(done)]
    is_read = any(x.opname == "LOAD_NAME" and x.argval == following.argval for x in steps)
    is_direct = done[-1].opname in ("LOAD_ATTR", "BINARY_SUBSCR", "BINARY_OP")
    is_global = frame.f_locals is frame.f_globals and following.opname == "STORE_NAME"
    return is_direct and is_global and not is_read
