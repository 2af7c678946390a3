"""Powers of two that depend on a size. Each is a symbol, with a definition."""

from ...shapes import Size, maximum
from ...shapes.rules.size import all_of, any_of, implies
from ...shapes.symbolic.evaluate import evaluate
from ...shapes.symbolic.nodes import symbol
from .path import Branching

_BITS = range(64)


def next_power_of_two(path: Branching, size: Size) -> Size:
    """Returns the least power of two that is at least `size`, or 0 if that is not positive."""
    value = evaluate(size.expression, path.model)
    exact = 1 << (value - 1).bit_length() if value > 0 else 0
    if isinstance(size.value, int) or str(size) in path.powers:
        return Size(exact) if isinstance(size.value, int) else size
    power = Size(symbol(f"next_power_of_2({size})"))
    is_near = (power >= 0) & (power >= size) & (power < maximum(2 * size, 1))
    outline = is_near & ((power == 1) | (power % 2 == 0))
    detail = any_of([power == 0, *(power == 2**bit for bit in _BITS), power >= 2 ** len(_BITS)])
    path.powers.add(str(power))
    return Size(path.introduce(str(power), exact, outline.expression, detail.expression))


def bit_length(path: Branching, size: Size) -> Size:
    length = Size(symbol(f"bit_length({size})"))
    detail = all_of((length > bit) == (abs(size) >= 2**bit) for bit in _BITS)
    exact = evaluate(size.expression, path.model).bit_length()
    found = path.introduce(str(length), exact, (length >= 0).expression, detail.expression)
    path.lengths[found] = size.expression
    return Size(found)


def power_of_two(path: Branching, exponent: Size) -> Size | None:
    """Returns `2**exponent`, if the exponent is a bit length, or lies from 0 to 63."""
    for length, measured in path.lengths.items():
        if (shift := (exponent - Size(length)).value) in (0, -1):
            size = Size(measured)
            if not path.decide((exponent >= 0).expression):
                return None
            natural = size if path.decide((size >= 0).expression) else -size
            return next_power_of_two(path, natural + 1) // (2 if shift else 1)
    if not path.decide(((exponent >= 0) & (exponent < len(_BITS))).expression):
        return None
    power = Size(symbol(f"2**({exponent})"))
    table = all_of(implies(exponent == bit, power == 2**bit) for bit in _BITS)
    exact = 2 ** evaluate(exponent.expression, path.model)
    path.powers.add(str(power))
    return Size(path.introduce(str(power), exact, (power > 0).expression, table.expression))
