"""Mistakes that real frameworks made. Each function here is right unless it is told a `mistake`."""

import gc
import re
from functools import partial
from itertools import pairwise, zip_longest
from math import prod

import pytest

from shapeproof import ops, shapes
from shapeproof.verify.scopes.domain import Domain
from shapeproof.verify.shape_functions import check_shape_fn
from shapeproof.verify.shape_functions.search import PathSearch


def broadcast(a, b, mistake=None):
    out = []
    for one, other in zip_longest(a[::-1], b[::-1], fillvalue=1):
        if one != other and 1 not in (one, other):
            raise ValueError(f"cannot broadcast {one} against {other}")
        out.append(max(one, other) if mistake else other if one == 1 else one)
    return out[::-1]


def position(axis, rank):
    assert -rank <= axis < rank
    return axis % rank


def where(mistake, condition, x, y):
    return broadcast(broadcast(condition, x, mistake), y, mistake)


def reshape(mistake, data, newshape, allowzero):
    out, last, free, given, slot, cursor, at = [], [], 1, 1, None, 0, 0
    while at < len(newshape):
        code = newshape[at]
        if code == -4:
            size, (a, b) = data[cursor], newshape[at + 1 : at + 3]
            assert (a > 0 and (b > 0 or b == -1)) or (a == -1 and b > 0)
            out += [size // b if a == -1 else a, size // a if b == -1 else b]
            assert out[-1] * out[-2] == size
            at += 2
        elif code == -3:
            out.append(data[cursor] * data[cursor + 1])
            cursor += 1
        elif code == -2:
            (last if mistake == "rest last" else out).extend(data[cursor:])
            cursor = len(data)
        elif code == 0 and not allowzero:
            out.append(data[cursor])
        else:
            assert code >= 0 or (code == -1 and slot is None)
            if code == -1:
                slot = at if mistake == "slot" else len(out)
            free *= prod(data[cursor : cursor + 1])
            given *= abs(code)
            out.append(abs(code))
        cursor, at = cursor + 1, at + 1
    out += last
    if slot is None:
        assert mistake == "rounds" or prod(out) == prod(data)
    elif mistake == "no cancelling":
        out[slot], rest = divmod(prod(data), prod(out))
        assert rest == 0
    else:
        out[slot], rest = divmod(free * prod(data[cursor:]), given)
        assert mistake == "rounds" or rest == 0
    return out


def strided_slice(mistake, data, begin, end, strides, axes, slice_mode):
    strides = strides if strides and slice_mode == "end" else []
    lists = [begin, end, *([strides] if strides else [])]
    if axes is None:
        assert max(map(len, lists)) <= len(data)
        axes = range(len(data))
    else:
        axes = [position(axis, len(data)) for axis in axes]
        assert len(set(axes)) == len(axes) and all(len(entries) == len(axes) for entries in lists)
    out = list(data)
    for axis, first, stop, step in zip_longest(axes, begin, end, strides):
        size, step = data[axis], 1 if step is None else step
        low, high = (0, size) if step > 0 else (-1, size - 1)
        if first is None:
            first = low if step > 0 else high
        elif first < 0:
            first += size
        if slice_mode == "size":
            stop = size if stop is None or stop < 0 else first + stop
        elif stop is None:
            stop = high if step > 0 else low
        elif stop < 0:
            stop += size
        first = first if mistake == "begin" else min(max(first, low), high)
        stop = stop if mistake == "count" else min(max(stop, low), high)
        length = -((first - stop) // step)
        out[axis] = length if mistake == "negative" else max(length, 0)
    return out


def split(mistake, data, indices_or_sections, axis):
    axis = position(axis, len(data))
    if isinstance(indices_or_sections, int):
        assert indices_or_sections > 0 and data[axis] % indices_or_sections == 0
        sizes = [data[axis] // indices_or_sections] * indices_or_sections
    else:
        sizes = [b - a for a, b in pairwise([0, *indices_or_sections, data[axis]])]
        assert len(sizes) == 1 or min(sizes[:-1] if mistake else sizes) > 0
    return [[*data[:axis], size, *data[axis + 1 :]] for size in sizes]


def layout_transform(mistake, data, src_layout, dst_layout):
    def read(layout):
        assert re.fullmatch("([A-Z]|[1-9][0-9]*[a-z])+", layout)
        tokens = re.findall("([0-9]*)([A-Za-z])", layout)
        assert all(layout.count(letter.upper()) == 1 for _, letter in tokens)
        return [(letter.upper(), int(factor or 0)) for factor, letter in tokens]

    source, target, sizes = read(src_layout), read(dst_layout), {}
    for (letter, factor), size in zip(source, data, strict=True):
        assert not factor or factor == size
        sizes[letter] = sizes.get(letter, 1) * size
    assert sizes.keys() == dict(target).keys()

    def outer(letter):
        block = prod(factor for name, factor in target if name == letter and factor)
        return (sizes[letter] + (0 if mistake else block - 1)) // block

    return [factor or outer(letter) for letter, factor in target]


def gather(mistake, data, indices, axis):
    exempt = position(axis, len(data))
    for at, (size, count) in enumerate(zip(data, indices, strict=True)):
        assert at == (axis if mistake else exempt) or size == count
    return indices


def stack(mistake, *tensors, axis):
    first = tensors[0]
    assert mistake or all(shape == first for shape in tensors)
    first.insert(position(axis, len(first) + 1), len(tensors))
    return first


def cumsum(mistake, data, axis, dtype, exclusive):
    if axis is None:
        return data if mistake else [prod(data)]
    position(axis, len(data))
    return data


def matmul(mistake, x, y, trans_x, trans_y):
    assert x and y
    *rows, inner = x[-2:][::-1] if trans_x else x[-2:]
    depth, *columns = y[-2:][::-1] if trans_y else y[-2:]
    assert mistake or inner == depth
    return broadcast(x[:-2], y[:-2]) + rows + columns or [1]


def compare(mistake, x, y, op, axis):
    if mistake or x == y:
        return broadcast(x, y)
    short, long = sorted([x, y], key=len)
    position(axis, len(long))
    spare = len(long) - len(short)
    return broadcast(long, short + [1] * (spare - position(axis, spare + 1)))


def triangular_solve(mistake, x, y, **flags):
    assert x[-1] == x[-2] and len(y) >= 2
    assert mistake or y[-2] == x[-1]
    return broadcast(x[:-2], y[:-2]) + y[-2:]


def repeat(mistake, data, repeats, axis):
    assert repeats >= 1
    out, axis = ([prod(data)], 0) if axis is None else (data, axis)
    out[axis] = out[axis] * repeats & 0xFFFFFFFF if mistake else out[axis] * repeats
    return out


FUNCTIONS = {
    "paddle.matmul": matmul,
    "paddle.compare": compare,
    "paddle.triangular_solve": triangular_solve,
} | globals()
END, SIZE = ({"axes": None, "slice_mode": mode} for mode in ("end", "size"))
ACCEPTS, REFUSES, WRONG = "invalid call accepted", "valid call refused", "wrong shape"


def answer(function, *arguments, **attrs):
    try:
        return function(*arguments, **attrs)
    except Exception:
        return None


def by_the_rule(name, inputs, dtypes, attrs):
    types = map(shapes.TensorType, inputs, dtypes)
    outputs = [list(output.shape) for output in ops.infer(name, *types, **attrs).outputs]
    return outputs if name == "split" else outputs[0]


@pytest.mark.parametrize(
    ("name", "mistake", "pins", "kind", "smallest"),
    [
        ("where", "larger", {}, WRONG, [[], [], [0]]),
        ("reshape", "slot", {}, REFUSES, [[]]),
        ("reshape", "rest last", {}, WRONG, [[0]]),
        ("reshape", "no cancelling", {}, REFUSES, [[0]]),
        ("reshape", "rounds", {}, ACCEPTS, [[]]),
        ("strided_slice", "begin", END, WRONG, [[0]]),
        ("strided_slice", "negative", END, WRONG, [[1]]),
        ("strided_slice", "count", SIZE, WRONG, [[0]]),
        ("split", "unchecked", {}, ACCEPTS, [[0]]),
        ("layout_transform", "down", {}, WRONG, [[1]]),
        ("gather", "negative axis", {}, REFUSES, [[0], [1]]),
        ("stack", "first only", {}, ACCEPTS, [[], [0]]),
        ("cumsum", "keeps", {}, WRONG, [[]]),
        ("paddle.matmul", "inner", {}, ACCEPTS, [[0], [1]]),
        ("paddle.compare", "axis", {}, ACCEPTS, [[], [0]]),
        ("paddle.triangular_solve", "rows", {}, ACCEPTS, [[0, 0], [1, 0]]),
        ("repeat", "32 bits", {}, WRONG, [[]]),
    ],
)
def test_a_mistake_is_refuted_at_its_smallest(name, mistake, pins, kind, smallest):
    faulty = partial(FUNCTIONS[name], mistake)
    search = PathSearch(Domain.of(ops.get(name), 3, attrs=pins), faulty)
    found = next(search.faults()).counterexample()
    assert (found.kind, sorted(found.shapes)) == (kind, smallest)
    assert pins.items() <= found.attrs.items()
    right = answer(by_the_rule, name, found.shapes, found.dtypes, found.attrs)
    assert answer(faulty, *found.shapes, **found.attrs) != right


@pytest.mark.parametrize(
    ("name", "max_rank", "pins"),
    [
        ("where", 2, {}),
        ("reshape", 2, {"allowzero": False}),
        ("reshape", 3, {"newshape": [-4, 2, 2, -1, 5]}),
        ("strided_slice", 1, {}),
        ("strided_slice", 2, SIZE | {"strides": None}),
        ("strided_slice", 1, {"axes": [-1], "strides": [-2]}),
        ("split", 3, {}),
        ("layout_transform", 1, {}),
        ("layout_transform", 3, {"src_layout": "NC", "dst_layout": "NC4c"}),
        ("gather", 3, {}),
        ("stack", 3, {}),
        ("cumsum", 3, {}),
        ("paddle.matmul", 3, {}),
        ("paddle.compare", 2, {"op": "equal"}),
        ("paddle.triangular_solve", 3, {}),
        ("repeat", 3, {}),
    ],
)
def test_the_correction_is_proved(name, max_rank, pins):
    result = check_shape_fn(name, partial(FUNCTIONS[name], None), attrs=pins, max_rank=max_rank)
    assert (result.status, result.counterexample) == ("proved", None), result.reason
    assert result.scope.startswith(f"rank <= {max_rank}")


def unguarded(a, b):
    pairs = zip_longest(a[::-1], b[::-1], fillvalue=1)
    return [other if one == 1 else one for one, other in pairs][::-1]


def test_each_kind_is_reported_once_and_the_wrong_shape_first():
    def faulty(a, b):
        assert a or b
        return b if len(a) == 2 else unguarded(a, b)

    result = check_shape_fn("add", faulty, max_rank=2)
    assert [found.kind for found in result.counterexamples] == [WRONG, REFUSES, ACCEPTS]
    assert result.reason == result.counterexample.problem
    limited = check_shape_fn("add", faulty, max_rank=2, valid_only=True)
    assert [found.kind for found in limited.counterexamples] == [WRONG, REFUSES]


def test_a_function_for_valid_calls_may_do_anything_with_the_others():
    def opaque(a, b):
        if a and b and a[-1] != b[-1] and 1 not in (a[-1], b[-1]):
            return [a[-1] / 3]
        return unguarded(a, b)

    assert check_shape_fn("add", unguarded, max_rank=1).counterexample.kind == ACCEPTS
    for function in (unguarded, opaque):
        result = check_shape_fn("add", function, max_rank=2, valid_only=True)
        assert (result.status, result.scope) == ("proved", "rank <= 2; valid calls only")


def paddle_reshape(x, shape):
    """The -1 stays in the product, so Paddle divides two negative numbers."""
    out = [size or x[at] for at, size in enumerate(shape)]
    assert shape.count(-1) <= 1 and min(shape, default=0) >= -1
    capacity = prod(out)
    if -1 in shape:
        out[shape.index(-1)] = inferred = -prod(x) // capacity
        assert inferred * capacity == -prod(x)
    else:
        assert capacity == prod(x)
    return out


def test_a_division_that_is_spelt_otherwise_than_in_the_rule_is_proved():
    result = check_shape_fn("cinn.reshape", paddle_reshape)
    assert (result.status, result.reason) == ("proved", "")


@pytest.mark.parametrize("mistake", ["sorts the axes alone", "cuts the lists short"])
def test_axes_in_any_order_and_lists_of_any_length_are_both_tried(mistake):
    def faulty(data, begin, end, axes, **rest):
        if axes and mistake == "sorts the axes alone":
            axes = sorted(axes)
        elif axes and len(axes) > 1:
            begin = begin[: len(axes)]
        return strided_slice(None, data, begin, end, axes=axes, **rest)

    domain = Domain.of(ops.get("strided_slice"), 3, attrs={"strides": None, "slice_mode": "end"})
    assert len(next(PathSearch(domain, faulty).faults()).call.attrs["axes"]) == 2


def test_a_garbage_collection_is_no_part_of_the_function():
    """Hypothesis, for one, has a callback that runs at each."""
    thresholds = gc.get_threshold()
    gc.callbacks.append(lambda *_: None)
    gc.set_threshold(7, 10**6)
    try:
        result = check_shape_fn("add", broadcast, max_rank=1)
    finally:
        gc.callbacks.pop()
        gc.set_threshold(*thresholds)
    assert (result.status, result.reason) == ("proved", "")
