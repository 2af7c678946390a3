"""NVIDIA's library of maths functions, which Triton's interpreter lacks."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ....ops import Data


def _special(name: str) -> Callable[[Data], Any]:
    return lambda x: getattr(torch.special, name)(torch.from_numpy(x)).numpy()


def _round(x: Data) -> Any:
    return np.trunc(x + np.copysign(0.5, x))


_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in (
            *("fabs", "floor", "ceil", "trunc", "rint", "sqrt", "cbrt", "hypot", "fmod"),
            *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "pow", "copysign"),
            *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
            *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "isnan", "isinf", "signbit"),
        )
    },
    **{name: _special(name) for name in ("erf", "erfc", "erfcx", "erfinv")},
    **dict.fromkeys(("fdivide", "fdiv", "ddiv"), np.divide),
    **dict.fromkeys(("fadd", "dadd"), np.add),
    **dict.fromkeys(("fsub", "dsub"), np.subtract),
    **dict.fromkeys(("fmul", "dmul"), np.multiply),
    **dict.fromkeys(("fsqrt", "dsqrt"), np.sqrt),
    **dict.fromkeys(("frcp", "drcp"), np.reciprocal),
    **dict.fromkeys(("rsqrt", "frsqrt"), lambda x: 1 / np.sqrt(x)),
    **dict.fromkeys(("nearbyint", "llrint", "float2int", "double2int"), np.rint),
    **dict.fromkeys(("round", "llround"), _round),
    **dict.fromkeys(("finite", "isfinite"), np.isfinite),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, n: x * np.exp2(n)),
    "cyl_bessel_i0": _special("i0"),
    "cyl_bessel_i1": _special("i1"),
    "exp10": lambda x: 10.0**x,
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "fma": lambda x, y, z: x * y + z,
    "lgamma": _special("gammaln"),
    "normcdf": _special("ndtr"),
    "normcdfinv": _special("ndtri"),
    "powi": np.pow,
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "sinpi": lambda x: np.sin(np.pi * x),
    "cospi": lambda x: np.cos(np.pi * x),
}
_ON_BITS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("abs", "llabs"), np.abs),
    **dict.fromkeys(("popc", "popcll"), lambda x: np.bitwise_count(x.view(f"u{x.itemsize}"))),
    "nextafter": np.nextafter,
}


def evaluate(symbol: str, operands: Sequence[Data], dtype: np.dtype[Any]) -> Data:
    name = re.sub(r"^(__nv_)?(fast_)?|_rn$", "", symbol)
    if "_as_" in name:
        return operands[0].view(dtype)
    # A last letter may name the type, as in `tanhf` and `isnand`, or not, as in `erf`.
    for spelling in (name, re.sub("[fd]$", "", name)):
        if spelling in _ON_BITS:
            return np.asarray(_ON_BITS[spelling](*operands)).astype(dtype)
        if spelling in _ON_FLOATS:
            doubles = (operand.astype(float) for operand in operands)
            return np.asarray(_ON_FLOATS[spelling](*doubles)).astype(dtype)
    raise NotImplementedError(f"libdevice's {name}")
