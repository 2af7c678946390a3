"""A CUDA device that is not there, for launchers that ask for one."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, redispatch_function
from triton.runtime import driver

from .patching import Patch, patched

DEFAULTS: dict[str, Any] = {
    "name": "NVIDIA GPU",
    "multi_processor_count": 4,
    "major": 8,
    "minor": 0,
    "warp_size": 32,
    "total_memory": 40 << 30,
    "L2_cache_size": 40 << 20,
    "regs_per_multiprocessor": 65536,
    "max_threads_per_block": 1024,
    "max_threads_per_multi_processor": 2048,
    "shared_memory_per_block": 49152,
    "shared_memory_per_block_optin": 166912,
    "shared_memory_per_multiprocessor": 167936,
}
"""Those of an A100, but for so few processors that small calls make persistent kernels loop."""
FIXED = ("warp_size", "max_threads_per_block", "regs_per_multiprocessor")
"""These are the same at each compute capability that is covered."""
HELD: list[tuple[ModuleType, str, str]] = []
"""Each global variable in which a module put a property at import, with that property."""
ANSWERS: Counter[str] = Counter()
"""How often each part of the GPU has been pretended."""
_IN_TRITON = {
    "multiprocessor_count": "multi_processor_count",
    "max_num_regs": "regs_per_multiprocessor",
    "max_shared_mem": "shared_memory_per_block_optin",
    "warpSize": "warp_size",
}
_CUDA, _CPU = torch.device("cuda", 0), torch.device("cpu")


@contextmanager
def pretending(
    properties: Mapping[str, Any], tensors: torch.device | str | None = _CPU
) -> Iterator[None]:
    """Answers for `torch.cuda` and Triton's driver. Properties are read only when asked for.

    Every tensor claims to be on the device, and one that is made there is really on `tensors`.
    If that is None, tensors are left alone.
    """
    held = () if tensors is None else holding(properties)  # a trace has them for each path
    with (
        patched(*answers(properties), *held),
        nullcontext() if tensors is None else _OnDevice(torch.device(tensors)),
    ):
        yield


def holding(properties: Mapping[str, Any]) -> list[Patch]:
    return [(module, key, _Properties(properties)[name]) for module, key, name in HELD]


def answers(properties: Mapping[str, Any]) -> list[Patch]:
    device = _Properties(properties)
    stream = SimpleNamespace(cuda_stream=0, synchronize=lambda: None)
    functions: dict[str, Callable[..., Any]] = {
        "is_available": lambda: True,
        "is_bf16_supported": lambda including_emulation=True: (
            including_emulation or device.major >= 8
        ),
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "current_stream": lambda device=None: stream,
        "get_device_name": lambda *_, **__: device.name,
        "get_device_properties": lambda *_, **__: device,
        "get_device_capability": lambda *_, **__: (device.major, device.minor),
        "set_device": lambda device: None,
        "synchronize": lambda device=None: None,
    }
    return [
        *((torch.cuda, name, _for_authors(name, x)) for name, x in functions.items()),
        *((torch.cuda, name, lambda _: -1) for name in _SWITCHES),
        (driver, "_active", _Driver(device)),
    ]


_SWITCHES = ("_exchange_device", "_maybe_exchange_device")
"""What `with torch.cuda.device(...)` calls."""


def _for_authors(name: str, answer: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch itself is told the truth, since it would remember a lie."""
    truth = getattr(torch.cuda, name)

    def function(*args: Any, **kwargs: Any) -> Any:
        is_torch = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == "torch"
        ANSWERS[name] += not is_torch
        return (truth if is_torch else answer)(*args, **kwargs)

    return function


class _Properties:
    """It serves as PyTorch's record and as Triton's dictionary."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given

    def __getattr__(self, name: str) -> Any:
        name = "name" if name == "gcnArchName" else name  # as it is for NVIDIA's GPUs
        if not name.startswith("_"):
            with suppress(KeyError):
                return self._given[name]
        if name not in DEFAULTS:
            raise AttributeError(f"the device has no property {name!r}")
        return DEFAULTS[name]

    def __repr__(self) -> str:
        return f"_CudaDeviceProperties(name={self.name!r})"

    def __getitem__(self, name: str) -> Any:
        return getattr(self, _IN_TRITON.get(name, name))


class _Target:
    backend, warp_size = "cuda", 32

    def __init__(self, device: _Properties) -> None:
        self._device = device

    @property
    def arch(self) -> Any:
        return 10 * self._device.major + self._device.minor


class _Driver:
    def __init__(self, device: _Properties) -> None:
        self.utils = SimpleNamespace(get_device_properties=lambda index: device)
        self.get_current_target = lambda: _Target(device)
        self.get_active_torch_device = lambda: _CUDA
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda index=None: 0

    def __getattribute__(self, name: str) -> Any:
        ANSWERS["driver"] += 1
        return super().__getattribute__(name)


class Moving(TorchFunctionMode):  # type: ignore[misc]
    """What is meant for a GPU goes to the real device."""

    def __init__(self, real: torch.device) -> None:
        super().__init__()
        self._real = real

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if function is torch.device:
            return function(*args, **kwargs or {})
        if name in ("cuda", "get_device"):
            return args[0].to(self._moved("cuda")) if name == "cuda" else 0
        args = [self._moved(x) if name == "to" or type(x) is torch.device else x for x in args]
        options = dict(kwargs or {})
        if options.get("device") is not None:
            options["device"] = self._moved(str(options["device"]))
        if name in ("backward", "grad") or isinstance(function, _OPERATORS):
            with self:  # they call an author's code, and a mode is off inside what it handles
                return redispatch_function(function, types, tuple(args), options)
        return function(*args, **options)

    def _moved(self, value: Any) -> Any:
        is_gpu = isinstance(value, str | torch.device) and str(value) != "cpu"
        ANSWERS["tensors"] += is_gpu
        return self._real if is_gpu else value


class _OnDevice(Moving):
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        is_property = getattr(function, "__name__", "") == "__get__"
        if is_property and (claim := getattr(function.__self__, "__name__", "")) in _CLAIMS:
            return _CLAIMS[claim]
        return super().__torch_function__(function, types, args, kwargs)


_CLAIMS = {"device": _CUDA, "is_cuda": True, "is_cpu": False}
_OPERATORS = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)
