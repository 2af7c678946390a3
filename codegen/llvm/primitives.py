"""Each primitive of the loop IR in LLVM instructions. None traps, and none is undefined."""

from ...shapes import DType
from .. import ir
from . import floats
from .emitter import Emitter, Register, integer

_FLOAT_INSTRUCTIONS = {
    "add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv", "mod": "frem",
    "equal": "fcmp oeq", "not_equal": "fcmp une", "less": "fcmp olt", "less_equal": "fcmp ole",
}  # fmt: skip
_INTEGER_INSTRUCTIONS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "and": "and", "or": "or", "xor": "xor",
    "equal": "icmp eq", "not_equal": "icmp ne", "less": "icmp {}lt", "less_equal": "icmp {}le",
}  # fmt: skip
_LIBRARY_CALLS = {"mod", "pow", "atan2", "exp", "log", "log1p", "sin", "cos"}


def is_slow(term: ir.Term) -> bool:
    """Says whether a term is a call or an integer division, for which there are no vectors."""
    if not isinstance(term, ir.Apply):
        return False
    return term.primitive in _LIBRARY_CALLS or (
        term.primitive == "divide" and term.dtype.kind != "f"
    )


def apply(
    code: Emitter, primitive: str, operands: list[Register], source: DType, target: DType
) -> Register:
    """Emits one primitive. `operands` have the dtype `source`; a bool is an i1 here."""
    operands = [floats.widen(code, operand, source) for operand in operands]
    if primitive == "cast":
        return _cast(code, operands[0], source, target)
    if source.kind == "f":
        result = _on_floats(code, primitive, operands)
        return floats.round_to(code, result, target) if target.kind == "f" else result
    return _on_integers(code, primitive, operands, "s" if source.kind == "i" else "u")


def _on_floats(code: Emitter, primitive: str, operands: list[Register]) -> Register:
    kind = operands[0].type
    if primitive in _FLOAT_INSTRUCTIONS:
        return code.binary(_FLOAT_INSTRUCTIONS[primitive], *operands)
    if primitive == "negative":
        return code.unary("fneg", operands[0])
    if primitive == "log1p":
        return code.call(kind, "log1pf" if kind == "float" else "log1p", *operands)
    return code.call(kind, f"llvm.{primitive}.{floats.SUFFIXES[kind]}", *operands)


def _on_integers(code: Emitter, primitive: str, operands: list[Register], sign: str) -> Register:
    first, bits = operands[0], int(operands[0].type[1:])
    if primitive in _INTEGER_INSTRUCTIONS:
        return code.binary(_INTEGER_INSTRUCTIONS[primitive].format(sign), *operands)
    if primitive == "not":
        return code.binary("xor", first, integer(-1, bits))
    if primitive == "negative":
        return code.binary("sub", integer(0, bits), first)
    if primitive in ("minimum", "maximum"):
        return code.call(first.type, f"llvm.{sign}{primitive[:3]}.{first.type}", *operands)
    if primitive in ("divide", "mod"):
        return _divide(code, first, operands[1], sign)[primitive == "mod"]
    widest = integer(bits - 1, bits)
    count = code.call(first.type, f"llvm.umin.{first.type}", operands[1], widest)
    if primitive == "right_shift" and sign == "s":
        return code.binary("ashr", first, count)
    shifted = code.binary("shl" if primitive == "left_shift" else "lshr", first, count)
    return code.select(code.binary("icmp ule", operands[1], widest), shifted, integer(0, bits))


def _divide(
    code: Emitter, dividend: Register, divisor: Register, sign: str
) -> tuple[Register, Register]:
    """Returns the truncated quotient and remainder. Hardware traps on x / 0 and INT_MIN / -1."""
    zero, one, minus_one = (integer(value, int(dividend.type[1:])) for value in (0, 1, -1))
    is_special = code.binary("icmp eq", divisor, zero)
    if sign == "s":
        is_special = code.binary("or", is_special, code.binary("icmp eq", divisor, minus_one))
    safe = code.select(is_special, one, divisor)
    # x / 0 is 0 and x / -1 is -x: in both cases, x times the divisor.
    special = code.binary("mul", dividend, divisor)
    quotient = code.select(is_special, special, code.binary(f"{sign}div", dividend, safe))
    return quotient, code.binary(f"{sign}rem", dividend, safe)


def floor_divide(code: Emitter, dividend: Register, divisor: Register) -> tuple[Register, Register]:
    """Emits Python's `divmod`, on int64."""
    quotient, remainder = _divide(code, dividend, divisor, "s")
    signs_differ = code.binary("icmp slt", code.binary("xor", remainder, divisor), integer(0))
    rounded_up = code.binary("and", code.binary("icmp ne", remainder, integer(0)), signs_differ)
    return (
        code.select(rounded_up, code.binary("sub", quotient, integer(1)), quotient),
        code.select(rounded_up, code.binary("add", remainder, divisor), remainder),
    )


def _cast(code: Emitter, value: Register, source: DType, target: DType) -> Register:
    if target.kind == "b":
        test, zero = ("fcmp une", "0.0") if source.kind == "f" else ("icmp ne", "0")
        return code.binary(test, value, Register(value.type, zero))
    if target.kind == "f":
        if source.kind == "f":
            return floats.round_to(code, value, target)
        return floats.from_integer(code, value, source, target)
    wanted = f"i{target.bits}"
    if source.kind == "f":
        sign = "s" if target.kind == "i" else "u"
        function = f"llvm.fpto{sign}i.sat.{wanted}.{floats.SUFFIXES[value.type]}"
        return code.call(wanted, function, value)
    if target.bits < source.bits:
        return code.convert("trunc", value, wanted)
    return code.convert("sext" if source.kind == "i" else "zext", value, wanted)
