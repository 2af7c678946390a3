"""A stable merge sort, for kernels."""

from ...codegen import Array, Local, Value, arithmetic, confined, loop, scratch, when, where


def sorted_positions(data: Array) -> Array:
    """Returns the int32 positions of a vector in ascending order of their values, NaN last."""
    (size,) = data.shape
    order, merged, width = scratch([size], "int32"), scratch([size], "int32"), Local(1)
    order.fill(lambda at: at[0])
    with loop(31), when(width.value < size):
        _merge_runs(data, order, merged, width.value)
        order.assign(merged)
        width.value *= 2
    return order


def _merge_runs(data: Array, order: Array, merged: Array, width: Value) -> None:
    """Merges each two neighbouring runs of `width` sorted positions into one."""
    (size,) = data.shape
    left, middle, right, end = (Local(0) for _ in range(4))

    def head(run: Local) -> Value:
        return data[confined(order[confined(run.value, size)], size)]

    with loop(size) as step:
        with when(end.value == step):
            left.value = step
            middle.value = right.value = arithmetic.minimum(width + step, size)
            end.value = arithmetic.minimum(middle.value + width, size)
        takes_right = Local(left.value == middle.value)
        with when(~takes_right.value & (right.value < end.value)):
            takes_right.value = _precedes(head(right), head(left))
        merged[step] = order[confined(where(takes_right.value, right.value, left.value), size)]
        right.value += takes_right.value.cast("int64")
        left.value += (~takes_right.value).cast("int64")


def _precedes(one: Value, other: Value) -> Value:
    return (one == one) & ((one < other) | (other != other))  # type: ignore[no-any-return]
