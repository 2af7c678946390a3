"""The float types in LLVM. The 16-bit ones are computed with in float32, and rounded back.

float32 has over twice their digits, so rounding twice gives the correctly rounded result.
"""

from ...shapes import DType
from .emitter import Emitter, Register, integer

FLOAT16, BFLOAT16, FLOAT32, FLOAT64 = map(DType, ("float16", "bfloat16", "float32", "float64"))
# LLVM's own `bfloat` needs a library routine that few processes have.
TYPES = {FLOAT16: "half", BFLOAT16: "i16", FLOAT32: "float", FLOAT64: "double"}
SUFFIXES = {"half": "f16", "float": "f32", "double": "f64"}
NARROW = (FLOAT16, BFLOAT16)

# What LLVM calls on an x86 processor without F16C. Adding 0.5 rounds a subnormal in hardware.
SOFTWARE_FLOAT16 = """
define float @__extendhfsf2(half %value) {
  %bits = bitcast half %value to i16
  %extended = sext i16 %bits to i32
  %magnitude = and i32 %extended, u0x7fff
  %shifted = shl i32 %magnitude, 13
  %is_finite = icmp ult i32 %magnitude, u0x7c00
  %bias = select i1 %is_finite, i32 u0x38000000, i32 u0x70000000
  %normal = add i32 %shifted, %bias
  %units = uitofp i32 %magnitude to float
  %scaled = fmul float %units, 0x3E70000000000000
  %subnormal = bitcast float %scaled to i32
  %is_subnormal = icmp ult i32 %magnitude, u0x400
  %unsigned = select i1 %is_subnormal, i32 %subnormal, i32 %normal
  %sign = and i32 %extended, u0x80000000
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}

define half @__truncsfhf2(float %value) {
  %bits = bitcast float %value to i32
  %magnitude = and i32 %bits, u0x7fffffff
  %kept = lshr i32 %magnitude, 13
  %odd = and i32 %kept, 1
  %tie_broken = add i32 %magnitude, %odd
  %rebiased = sub i32 %tie_broken, u0x37fff001
  %rounded = lshr i32 %rebiased, 13
  %absolute = bitcast i32 %magnitude to float
  %aligned = fadd float %absolute, 0.5
  %subnormal = bitcast float %aligned to i32
  %is_subnormal = icmp ult i32 %magnitude, u0x38800000
  %finite = select i1 %is_subnormal, i32 %subnormal, i32 %rounded
  %is_finite = icmp ult i32 %magnitude, u0x477ff000
  %is_nan = icmp ugt i32 %magnitude, u0x7f800000
  %special = select i1 %is_nan, i32 u0x7e00, i32 u0x7c00
  %unsigned = select i1 %is_finite, i32 %finite, i32 %special
  %high = lshr i32 %bits, 16
  %sign = and i32 %high, u0x8000
  %signed = or i32 %unsigned, %sign
  %low = trunc i32 %signed to i16
  %result = bitcast i16 %low to half
  ret half %result
}
"""


def widen(code: Emitter, value: Register, dtype: DType) -> Register:
    """Returns a 16-bit float as a float32, and any other value as it is."""
    if dtype == BFLOAT16:
        bits = code.binary("shl", code.convert("zext", value, "i32"), integer(16, 32))
        return code.convert("bitcast", bits, "float")
    return code.convert("fpext", value, "float") if dtype == FLOAT16 else value


def round_to(code: Emitter, value: Register, dtype: DType) -> Register:
    """Returns a float32 or a float64 as the nearest `dtype`, with ties to even."""
    if dtype in NARROW and value.type == "double":
        # Thirteen digits are two more than float16 has, and fit even a subnormal float32.
        bits = _round_to_odd(code, code.convert("bitcast", value, "i64"), 53 - 13)
        value = code.convert("fptrunc", code.convert("bitcast", bits, "double"), "float")
    if dtype != BFLOAT16:
        return code.convert("fpext" if dtype == FLOAT64 else "fptrunc", value, TYPES[dtype])
    bits, shift = code.convert("bitcast", value, "i32"), integer(16, 32)
    is_odd = code.binary("and", code.binary("lshr", bits, shift), integer(1, 32))
    rounded = code.binary("add", bits, code.binary("add", is_odd, integer(0x7FFF, 32)))
    quiet = code.binary("or", bits, integer(0x400000, 32))
    bits = code.select(code.binary("fcmp uno", value, value), quiet, rounded)
    return code.convert("trunc", code.binary("lshr", bits, shift), "i16")


def from_integer(code: Emitter, value: Register, source: DType, target: DType) -> Register:
    instruction = "sitofp" if source.kind == "i" else "uitofp"
    if target != BFLOAT16 or source.bits <= 16:
        # An integer that float32 would round is beyond float16's range anyway.
        exact = code.convert(instruction, value, "double" if target == FLOAT64 else "float")
    else:
        exact = code.convert(instruction, value, "double")
        if source.bits == 64:
            size = code.call("double", "llvm.fabs.f64", exact)
            is_exact = code.binary("fcmp olt", size, Register("double", f"{2**53}.0"))
            shortened = code.convert(instruction, _round_to_odd(code, value, 64 - 53), "double")
            exact = code.select(is_exact, exact, shortened)
    return round_to(code, exact, target)


def _round_to_odd(code: Emitter, bits: Register, dropped: int) -> Register:
    """Clears low bits, and sets the next if any was set: rounding on is then no double rounding."""
    low = integer((1 << dropped) - 1)
    sticky = code.binary("add", code.binary("and", bits, low), low)
    return code.binary("and", code.binary("or", bits, sticky), integer(-1 << dropped))
