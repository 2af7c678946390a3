"""LLVM text to a function in this process."""

import ctypes
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

from . import floats, objects
from .emitter import VECTORISED

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64)  # converting declared arguments doubles a call's cost
_lock = threading.Lock()
_libraries = count()
_LIBRARIES_IN_A_JIT = 64
"""A JIT keeps 9 KB for each library that it ever had, so it is freed with the last of these."""


@dataclass(frozen=True)
class LoadedFunction:
    function: Callable[[bytes, Any], int]
    address: int
    """The machine code there is freed with this object."""


@lru_cache(maxsize=2048)
def load(text: str, optimised: bool, name: str = "kernel") -> LoadedFunction:
    with _lock:
        # A checked build takes no longer to compile than to fetch.
        build = partial(emit, text, optimised)
        code = objects.cached((text, *_toolchain()), build) if optimised else build()
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        jit = _jit((serial := next(_libraries)) // _LIBRARIES_IN_A_JIT)
        tracker = library.export_symbol(name).link(jit, f"kernel{serial}")
    loaded = LoadedFunction(_SIGNATURE(tracker[name]), tracker[name])
    # The JIT must outlive the tracker, and the collector would finalise two fields in any order.
    weakref.finalize(loaded, lambda _: tracker.close(), jit).atexit = False
    return loaded


def emit(text: str, optimised: bool) -> bytes:
    return bytes(_machine(optimised).emit_object(_module(text, optimised)))


@cache
def vector_bytes() -> int:
    """Returns the width of the host's vector registers."""
    features = llvm.get_host_cpu_features()
    return 64 if features.get("avx512f") else 32 if features.get("avx") else 16


@cache
def _lacks_f16c() -> bool:
    return not llvm.get_host_cpu_features().get("f16c", True)  # only x86 lists it


@cache
def _toolchain() -> tuple[str, ...]:
    """Returns all that an object depends on besides its text. This file holds the options."""
    host = (
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features().flatten(),
    )
    versions = llvmlite.__version__, str(llvm.llvm_version_info)
    return *host, *versions, floats.SOFTWARE_FLOAT16, Path(__file__).read_text()


def optimise(text: str) -> str:
    with _lock:
        return str(_module(text, optimised=True))


def _module(text: str, optimised: bool) -> Any:
    machine = _machine(optimised)
    if "half" in text and "@__truncsfhf2" not in text and _lacks_f16c():
        text += floats.SOFTWARE_FLOAT16
    # A context of its own, since one keeps its constants and types for as long as it lives.
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    if optimised:
        passes = (
            _clean_up() if text.startswith(VECTORISED) else _pass_builder().getModulePassManager()
        )
        passes.run(module, _pass_builder())
        # `close()` would leak it: the order of its base classes hides the real disposer.
        NewPassManager._dispose(passes)
        passes.detach()
    return module


def _clean_up() -> Any:
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    return passes


@cache
def _machine(optimised: bool) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    # On many x86 processors a gather is slower than its loads one by one.
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=features.flatten() + ",+prefer-no-gather,+prefer-no-scatter" * ("avx" in features),
        opt=2 if optimised else 0,
        jit=True,
    )


@cache
def _pass_builder() -> Any:
    # O1 saves no time over O2, and both O1 and O3 have cliffs in compile time.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    # Unrolled and interleaved loops take long to compile, and memory sets the pace anyway.
    options.loop_unrolling = options.loop_interleaving = False
    return llvm.create_pass_builder(_machine(True), options)


@lru_cache(maxsize=1)
def _jit(generation: int) -> Any:
    _machine(True)  # it registers the target, which a cached object has not done
    return llvm.create_lljit_compiler()
