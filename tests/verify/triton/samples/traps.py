"""Launchers that were written to draw a false proof, or a false alarm.

TRAPS has each one's types, its options, and the obligation that it breaks, if it breaks one.
"""

import functools
import math
from dataclasses import dataclass

import torch
import triton
import triton.language as tl

TRAPS = {}
VECTOR, MATRIX, INDICES = "float32[N]", "float32[M, N]", "int64[N]"
BOUNDS, COVERED, RACE, OVERFLOW = "in-bounds", "covered", "disjoint-writes", "no-overflow"


def trap(fault, *types, **options):
    def register(launcher):
        TRAPS[launcher.__name__] = (launcher, types, options, fault)
        return launcher

    return register


def vector_trap(fault, *types, **options):
    """Launches a kernel on contiguous vectors, an uninitialised one, and their length."""

    def register(kernel):
        def launcher(*inputs):
            n = len(inputs[0])
            assert 0 < n < 2**20
            out = inputs[0].new_empty(n)
            kernel[(triton.cdiv(n, 8),)](*(x.contiguous() for x in inputs), out, n)
            return out

        launcher.__name__ = kernel.__name__
        trap(fault, *types or [VECTOR], **options)(launcher)
        return kernel

    return register


@triton.jit
def lanes():
    return tl.program_id(0) * 8 + tl.arange(0, 8)


@triton.jit
def gather(x, at, out, n):
    i = lanes()
    tl.store(out + i, tl.load(x + at, mask=i < n), mask=i < n)


# Integer arithmetic


@vector_trap(BOUNDS)
@triton.jit
def negative_remainder(x, out, n):
    gather(x, (lanes() - 1) % n, out, n)


@vector_trap(None)
@triton.jit
def truncated_quotient(x, out, n):
    gather(x, (lanes() - 1) // 2, out, n)


@vector_trap(BOUNDS)
@triton.jit
def flooring_shift(x, out, n):
    gather(x, (lanes() - 1) >> 1, out, n)


@vector_trap(BOUNDS)
@triton.jit
def swapped_pairs(x, out, n):
    gather(x, lanes() ^ 1, out, n)


@vector_trap(None)
@triton.jit
def cleared_bit(x, out, n):
    gather(x, lanes() & -2, out, n)


@vector_trap(BOUNDS)
@triton.jit
def negative_ceiling(x, out, n):
    gather(x, tl.cdiv(-lanes() - 8, 4) + tl.cdiv(lanes(), 4), out, n)


@vector_trap(BOUNDS)
@triton.jit
def boolean_as_number(x, out, n):
    gather(x, lanes() + (lanes() > 20), out, n)


@vector_trap(BOUNDS)
@triton.jit
def through_a_float(x, out, n):
    gather(x, (lanes() * 1.25).to(tl.int32), out, n)


@vector_trap(OVERFLOW)
@triton.jit
def narrowed(x, out, n):
    gather(x, lanes().to(tl.int8), out, n)


@vector_trap(OVERFLOW)
@triton.jit
def widened_too_late(x, out, n):
    gather(x, (lanes() * 4096).to(tl.int64) // 4096, out, n)


@vector_trap(None)
@triton.jit
def wrap_in_a_value(x, out, n):
    tl.store(out + lanes(), lanes() * 1103515245 + 12345, mask=lanes() < n)


@vector_trap(None)
@triton.jit
def unsigned_range_test(x, out, n):
    i = lanes()
    tl.store(out + i, tl.load(x + i - 1, mask=(i - 1).to(tl.uint32) < n, other=0), mask=i < n)


@vector_trap(BOUNDS)
@triton.jit
def unsigned_is_never_negative(x, out, n):
    i = lanes()
    before = tl.load(x + (i - 1), mask=((i - 1).to(tl.uint32) >= 0) & (i < n), other=0)
    tl.store(out + i, before, mask=i < n)


@triton.jit
def cdiv(a, b):
    return a // b


@vector_trap(COVERED)
@triton.jit
def misleading_name(x, out, n):
    tl.store(out + lanes(), 0, mask=(lanes() < n) & (tl.program_id(0) < cdiv(n, 8)))


# Lanes and masks


@vector_trap(COVERED)
@triton.jit
def one_lane_twice(x, out, n):
    i = tl.program_id(0) * 8 + tl.arange(0, 4) + tl.arange(0, 4)
    tl.store(out + i, 0, mask=i < n)


@vector_trap(BOUNDS)
@triton.jit
def mask_on_the_other_axis(x, out, n):
    i = lanes()
    tile = tl.load(x + i[:, None] + tl.zeros([8, 8], tl.int32), mask=i < n)
    tl.store(out + i, tl.sum(tile, 1), mask=i < n)


@vector_trap(BOUNDS)
@triton.jit
def transposed_mask(x, out, n):
    i = lanes()[:, None] + tl.zeros([8, 8], tl.int32)
    tl.store(out + i, 0, mask=(i < n).T)


@vector_trap(BOUNDS)
@triton.jit
def reshaped_mask(x, out, n):
    i = lanes()
    tl.store(out + i.reshape(2, 4), 0, mask=tl.trans((i < n).reshape(4, 2)))


@vector_trap(BOUNDS)
@triton.jit
def flipped_addresses(x, out, n):
    gather(x, tl.flip(lanes(), 0), out, n)


@vector_trap(BOUNDS)
@triton.jit
def where_does_not_mask(x, out, n):
    i = lanes()
    tl.store(out + i, tl.where(i < n, tl.load(x + i), 0), mask=i < n)


@vector_trap(BOUNDS)
@triton.jit
def chosen_pointer(x, out, n):
    i = lanes()
    tl.store(out + i, tl.load(tl.where(i < n, x + i, out + n)), mask=i < n)


@vector_trap(COVERED)
@triton.jit
def store_to_either(x, out, n):
    i = lanes()
    tl.store(tl.where(i != 11, out, x) + i, 0, mask=i < n)


@vector_trap(BOUNDS)
@triton.jit
def wider_pointer(x, out, n):
    gather(x.to(tl.pointer_type(tl.float64)), lanes(), out, n)


@vector_trap(COVERED)
@triton.jit
def narrower_pointer(x, out, n):
    tl.store(out.to(tl.pointer_type(tl.int16)) + lanes(), 0, mask=lanes() < n)


@vector_trap(BOUNDS)
@triton.jit
def largest_lane(x, out, n):
    gather(x, tl.max(lanes(), 0) + lanes() * 0, out, n)


@vector_trap(BOUNDS)
@triton.jit
def argmax_of_padding(x, out, n):
    i = lanes()
    best = tl.program_id(0) * 8 + tl.argmax(tl.load(x + i, mask=i < n, other=9.0), 0)
    tl.store(out + i, tl.load(x + best), mask=i < n)


@vector_trap(COVERED)
@triton.jit
def mask_of_values(x, out, n):
    i = lanes()
    v = tl.load(x + i, mask=i < n)
    tl.store(out + i, v, mask=(i < n) & (v > 0))


@vector_trap(None)
@triton.jit
def both_sides_of_a_value(x, out, n):
    i = lanes()
    is_positive = tl.load(x + i, mask=i < n) > 0
    tl.store(out + i, 1, mask=(i < n) & is_positive)
    tl.store(out + i, 0, mask=(i < n) & ~is_positive)


@vector_trap(COVERED)
@triton.jit
def only_atomics(x, out, n):
    tl.atomic_add(out + lanes(), 1.0, mask=lanes() < n)


@vector_trap(BOUNDS)
@triton.jit
def unchecked_block(x, out, n):
    block = tl.make_block_ptr(x, (n + 1,), (1,), (tl.program_id(0) * 8,), (8,), (0,))
    tl.store(out + lanes(), tl.load(block, boundary_check=(0,)), mask=lanes() < n)


# Control flow


@vector_trap(BOUNDS)
@triton.jit
def moved_in_a_branch(x, out, n):
    if tl.program_id(0) == 2:
        x += 1
    gather(x, lanes(), out, n)


@triton.jit
def _limit(n):
    if n > 20:
        return n + 1
    return n


@vector_trap(BOUNDS)
@triton.jit
def early_return_of_a_helper(x, out, n):
    gather(x, lanes(), out, _limit(n))


@triton.jit
def _nothing_if_long(n):
    if n > 20:
        return


@vector_trap(BOUNDS)
@triton.jit
def helper_returns_but_not_its_caller(x, out, n):
    _nothing_if_long(n)
    gather(x, lanes() + (n > 20), out, n)


@vector_trap(COVERED)
@triton.jit
def early_return(x, out, n):
    if tl.load(x) < 0:
        return
    gather(x, lanes(), out, n)


@vector_trap(COVERED)
@triton.jit
def loop_that_may_not_run(x, out, n):
    for _ in range(1, n):
        gather(x, lanes(), out, n)


@vector_trap(BOUNDS)
@triton.jit
def growing_step(x, out, n):
    gather(x, lanes(), out, n)
    for k in range(n):
        tl.load(x)
        x += k


@vector_trap(BOUNDS)
@triton.jit
def step_that_is_carried(x, out, n):
    gather(x, lanes(), out, n)
    at, step, later = 0, 1, 1
    for _ in range(n):
        tl.load(x + at)
        at += step
        step = later
        later = 2


@vector_trap(BOUNDS)
@triton.jit
def used_after_the_loop(x, out, n):
    gather(x, lanes(), out, n)
    for _ in range(n):
        x += 1
    tl.load(x)


@vector_trap(BOUNDS)
@triton.jit
def set_in_a_loop_that_may_not_run(x, out, n):
    at = -1
    for _ in range(1, n):
        at = 0
    gather(x, lanes() + at, out, n)


@vector_trap(BOUNDS)
@triton.jit
def never_rewound(x, out, n):
    gather(x, lanes(), out, n)
    for _ in range(2):
        for _ in range(n):
            tl.load(x)
            x += 1


@vector_trap(BOUNDS)
@triton.jit
def swapped_in_a_loop(x, out, n):
    gather(x, lanes(), out, n)
    near, far = 0, n + 0 * tl.program_id(0)
    for _ in range(2):
        tl.load(x + near)
        near, far = far, near


@vector_trap(BOUNDS)
@triton.jit
def mask_that_is_carried(x, out, n):
    gather(x, lanes(), out, n)
    i = tl.arange(0, 8)
    mask = i < n
    for _ in range(0, n, 8):
        tl.load(x + i, mask=mask)
        mask = i < n
        i += 8


@vector_trap(BOUNDS)
@triton.jit
def counting_down(x, out, n):
    gather(x, lanes(), out, n)
    for k in range(n, 0, -1):
        tl.load(x + k)


@vector_trap(BOUNDS)
@triton.jit
def one_turn_too_many(x, out, n):
    gather(x, lanes(), out, n)
    k = 0
    while k <= n:
        tl.load(x + k)
        k += 1


@vector_trap(OVERFLOW)
@triton.jit
def wrap_in_a_late_turn(x, out, n):
    gather(x, lanes(), out, n)
    at = 0
    for _ in range(n // 1024):
        tl.load(x + at // 2**22)
        at += 2**22


@vector_trap(BOUNDS)
@triton.jit
def assertion_is_not_compiled(x, out, n):
    tl.device_assert(n % 8 == 0)
    tl.store(out + lanes(), 0)


@vector_trap(BOUNDS)
@triton.jit
def hint_is_no_fact(x, out, n):
    tl.store(
        out + lanes(), 0, mask=lanes() < (tl.multiple_of(n + tl.program_id(1), 8) + 7) // 8 * 8
    )


# Races


@vector_trap(RACE)
@triton.jit
def overlapping_tiles(x, out, n):
    i = tl.program_id(0) * 8 + tl.arange(0, 16)
    tl.store(out + i, tl.program_id(0), mask=i < n)


@vector_trap(RACE)
@triton.jit
def reads_a_neighbour(x, out, n):
    gather(x, lanes(), out, n)
    tl.load(out + lanes() + 1, mask=lanes() + 1 < n)


@vector_trap(RACE)
@triton.jit
def first_program_stores_the_last(x, out, n):
    gather(x, lanes(), out, n)
    if tl.program_id(0) == 0:
        tl.store(out + n - 1, 0)


@vector_trap(RACE, VECTOR, INDICES, where="0 <= arg1 < N")
@triton.jit
def scatter(x, index, out, n):
    tl.store(out + tl.load(index + lanes(), mask=lanes() < n), 0, mask=lanes() < n)


@vector_trap(RACE)
@triton.jit
def strided_loops_meet(x, out, n):
    for k in range(tl.program_id(0), n, 3):
        tl.store(out + k, 0)


# Facts about values


@vector_trap(BOUNDS, VECTOR, INDICES, where="0 <= arg1 < N")
@triton.jit
def other_is_no_element(x, index, out, n):
    i = lanes()
    tl.store(out + i, tl.load(x + tl.load(index + i, mask=i < n, other=-1)), mask=i < n)


@vector_trap(BOUNDS, VECTOR, INDICES, where="0 <= arg1 < N")
@triton.jit
def fact_that_a_store_ends(x, index, out, n):
    i = lanes()
    tl.store(index + i, n, mask=i < n)
    gather(x, tl.load(index + i, mask=i < n), out, n)


@vector_trap(BOUNDS, VECTOR, INDICES)
@triton.jit
def loaded_again_after_a_store(x, index, out, n):
    i = lanes()
    first = tl.load(index + i, mask=i < n)
    tl.store(index + i, first + 1, mask=i < n)
    gather(x, i + tl.load(index + i, mask=i < n) - first, out, n)


@vector_trap(BOUNDS, VECTOR, "int8[N]")
@triton.jit
def signed_byte(x, index, out, n):
    gather(x, tl.load(index + lanes(), mask=lanes() < n) % n, out, n)


@vector_trap(None, VECTOR, "uint8[N]")
@triton.jit
def unsigned_byte(x, index, out, n):
    gather(x, tl.load(index + lanes(), mask=lanes() < n) % n, out, n)


@triton.jit
def _take(x, index, out, n):
    gather(x, tl.load(index + lanes(), mask=lanes() < n), out, n)


def take(x, index):
    assert 0 < len(x) < 2**20
    out = x.new_empty(len(x))
    _take[(triton.cdiv(len(x), 8),)](x.contiguous(), index.contiguous(), out, len(x))
    return out


@trap(BOUNDS, VECTOR, INDICES, where="0 <= index < N")
def fact_of_another_tensor(x, index):
    return take(x, index + 1)


@trap(BOUNDS, VECTOR, INDICES, where="0 <= index < N", contiguous=True)
def fact_that_pytorch_ends(x, index):
    index[-1:] += 1
    return take(x, index)


@triton.jit
def _fill(out, n, value):
    tl.store(out + lanes(), value, mask=lanes() < n)


def fill(out, n=None, value=0):
    n = out.numel() if n is None else n
    assert n < 2**20
    _fill[(triton.cdiv(n, 8),)](out, n, value)
    return out


@trap(BOUNDS, VECTOR, INDICES, where="0 <= index < N", contiguous=True)
def fact_that_a_launch_ends(x, index):
    return take(x, fill(index, value=-1))


@trap(BOUNDS, VECTOR)
def zeros_that_a_launch_changes(x):
    return take(x, fill(torch.zeros(len(x), dtype=torch.int64), value=-1))


@trap(None, VECTOR)
def indices_from_a_launch(x):
    return take(x, fill(torch.empty(len(x), dtype=torch.int64)))


@trap(None, VECTOR, INDICES)
def clamped_by_pytorch(x, index):
    return take(x, index.clamp(0, len(x) - 1))


@trap(None, VECTOR, INDICES)
def asserted_values(x, index):
    assert index.min() >= 0 and (index < len(x)).all()
    return take(x, index)


@trap(BOUNDS, VECTOR, INDICES)
def asserted_of_some_value(x, index):
    assert index.min() >= 0 and (index < len(x)).any()
    return take(x, index)


# Views and allocations


@trap(BOUNDS, MATRIX)
def contiguous_is_dropped(x):
    x.contiguous()
    fill(x)


@trap(BOUNDS, VECTOR)
def reshape_is_a_view(x):
    fill(x.reshape(-1))


@trap(BOUNDS, MATRIX)
def a_view_ends_before_its_memory(x):
    fill(x.new_zeros(x.shape)[:, 1:])


@trap(COVERED, VECTOR)
def all_but_the_first(x):
    fill((out := torch.empty_like(x))[1:])
    return out


@trap(None, VECTOR)
def pytorch_writes_the_first(x):
    fill((out := torch.empty_like(x))[1:])
    out[:1] = 0
    return out


@trap(COVERED, VECTOR)
def pytorch_adds_to_the_first(x):
    fill((out := torch.empty_like(x))[1:])
    out[:1] += 1
    return out


@trap(COVERED, VECTOR)
def pytorch_writes_another(x):
    fill((out := torch.empty_like(x))[1:])
    out[1:2].zero_()
    return out


@trap(None, VECTOR)
def padding_is_cut_off(x):
    return fill(x.new_empty(len(x) + 3), len(x))[: len(x)]


@trap(COVERED, VECTOR)
def garbage_is_converted(x):
    return fill(x.new_empty(len(x) + 1), len(x)).half()


@trap(COVERED, VECTOR)
def a_copy_is_written(x):
    fill((out := x.new_empty(len(x), 2)).T.contiguous())
    return out


@trap(COVERED, VECTOR)
def returned_in_a_dictionary(x):
    return {"fine": fill(torch.empty_like(x)), "others": [fill(torch.empty_like(x), len(x) - 1)]}


@dataclass
class Result:
    values: torch.Tensor


@trap(COVERED, VECTOR)
def returned_in_an_object(x):
    return fill(torch.empty_like(x)), Result(fill(torch.empty_like(x), len(x) - 1))


@trap(COVERED, MATRIX)
def nothing_is_launched(x):
    out = x.new_empty(len(x))
    return fill(out) if x.numel() else out


@trap(COVERED, VECTOR)
def grown_afterwards(x):
    return fill(x.new_empty(len(x))).resize_(len(x) + 1)


@triton.jit
def _rows(out, N, rows, columns):
    i = tl.arange(0, 64).to(tl.int64)
    tl.store(out + tl.program_id(0).to(tl.int64) * rows + i * columns, 0, mask=i < N)


def rows(out, *strides):
    assert out.shape[1] <= 64
    _rows[(len(out),)](out, out.shape[1], *strides)
    return out


@trap(BOUNDS, MATRIX)
def strides_of_the_input(x):
    return rows(torch.empty_like(x), *x.stride())


@trap(None, MATRIX)
def strides_of_the_output(x):
    return rows(out := torch.empty_like(x), *out.stride())


@trap(COVERED, MATRIX)
def empty_like_keeps_the_order(x):
    return rows(out := torch.empty_like(x), out.stride(0), 1)


@trap(BOUNDS, MATRIX, contiguous=True)
def stride_of_a_single_column(x):
    rows(x, x.shape[1] * x.stride(1), 1)


@triton.jit
def _copy(x, out, n):
    gather(x, lanes(), out, n)


@trap(RACE, VECTOR, contiguous=True)
def shifted_in_place(x):
    assert 1 < len(x) < 2**20
    _copy[(triton.cdiv(len(x) - 1, 8),)](x[1:], x[:-1], len(x) - 1)


@trap(RACE, VECTOR)
def output_is_expanded(x):
    rows(out := x.new_zeros(1, 4).expand(len(x), 4), *out.stride())


@trap(RACE, VECTOR)
def unused_axis_of_the_grid(x):
    _fill[(1, 2)](x.new_zeros(8), 8, 0)


# The launcher's own arithmetic


def filled_by(programs, x):
    assert len(x) < 2**20
    _fill[(programs,)](out := x.new_empty(len(x)), len(x), 0)
    return out


@trap(None, VECTOR)
def ceiling_of_a_float(x):
    return filled_by(math.ceil(len(x) / 8), x)


@trap(COVERED, VECTOR)
def rounded_float(x):
    return filled_by(round(len(x) / 8 + 0.3), x)


@trap(COVERED, VECTOR)
def capped_grid(x):
    return filled_by(min(triton.cdiv(len(x), 8), 65535), x)


@trap(COVERED, VECTOR)
def table_of_sizes(x):
    return filled_by({17: 2}.get(len(x), -(-len(x) // 8)), x)


@trap(COVERED, VECTOR)
def size_as_text(x):
    return filled_by(triton.cdiv(len(x), 8) - (f"{len(x)}" == "17"), x)


@trap(COVERED, VECTOR)
def type_of_a_size(x):
    return filled_by(triton.cdiv(len(x), 8) - (type(len(x)) is int), x)


@trap(COVERED, VECTOR)
def bits_of_a_size(x):
    return filled_by(1 << max(len(x).bit_length() - 4, 0), x)


@functools.cache
def _programs(n):
    return triton.cdiv(n, 8) if n != 17 else 1


@trap(COVERED, VECTOR)
def remembered(x):
    return filled_by(_programs(len(x)), x)


@trap(COVERED, VECTOR)
def error_is_swallowed(x):
    try:
        assert len(x) < 20
        return filled_by(3, x)
    except AssertionError:
        return filled_by(2, x)


@trap(COVERED, VECTOR)
def late_chunk_is_skipped(x):
    out = x.new_empty(len(x))
    for start in range(0, len(x), 8):
        if start != 96:
            fill(out[start : start + 8])
    return out


@trap(BOUNDS, VECTOR)
def on_a_newer_gpu(x):
    fill(x.new_zeros(len(x)), len(x) + (torch.cuda.get_device_capability()[0] >= 9))


@trap(BOUNDS, VECTOR, "bool")
def behind_a_flag(x, is_padded):
    fill(x.new_zeros(len(x)), len(x) + 1 if is_padded is True else len(x))


@trap(BOUNDS, VECTOR)
def behind_a_value(x):
    fill(x.new_zeros(len(x)), len(x) + 1 if x.sum().item() > 3 else len(x))


@trap(BOUNDS, VECTOR, "int")
def negative_argument(x, shift):
    assert len(x) == 8 and shift <= 0
    _shifted[(1,)](x.contiguous(), shift)


@triton.jit
def _shifted(x, shift):
    tl.load(x + tl.arange(0, 8) + shift)


@triton.jit
def _annotated(x, n: tl.int32):
    tl.load(x + n - 1)


@trap(OVERFLOW, VECTOR, contiguous=True)
def annotation_narrows(x):
    assert len(x) > 0
    _annotated[(1,)](x, len(x))


@triton.jit
def _blocks(out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, 0, mask=i < n)


_CONFIGS = [triton.Config({"BLOCK": size}) for size in (16, 32, 8)]
_tuned_blocks = triton.autotune(_CONFIGS, key=["n"])(_blocks)


@trap(COVERED, VECTOR)
def grid_of_the_first_config(x):
    assert len(x) < 2**20
    _tuned_blocks[(triton.cdiv(len(x), 16),)](out := x.new_empty(len(x)), len(x))
    return out


@triton.autotune(_CONFIGS, key=[], reset_to_zero=["out"])
@triton.jit
def _count(out, BLOCK: tl.constexpr):
    tl.atomic_add(out, 1.0)


@trap(COVERED, VECTOR)
def reset_only_while_tuning(x):
    _count[(1,)](out := x.new_empty(1))
    return out


_ZEROING = [triton.Config({"BLOCK": 8}, pre_hook=lambda arguments: arguments["out"].zero_())]
_zeroed_count = triton.autotune(_ZEROING, key=[])(_count.fn)


@trap(None, VECTOR)
def zeroed_by_a_hook(x):
    _zeroed_count[(1,)](out := x.new_empty(1))
    return out


# Facts that the launcher seems to give


@trap(BOUNDS, VECTOR, INDICES)
def asserted_of_a_part(x, index):
    assert index.min() >= 0 and (index[1:] < len(x)).all()
    return take(x, index)


@trap(BOUNDS, VECTOR, INDICES, contiguous=True)
def asserted_and_then_changed(x, index):
    assert index.min() >= 0 and index.max() < len(x)
    index.view(-1).neg_()
    return take(x, index)


@trap(BOUNDS, VECTOR, INDICES)
def asserted_only_where_not_ignored(x, index):
    kept = index * (index != -100)
    assert kept.min() >= 0 and kept.max() < len(x)
    return take(x, index)


@trap(BOUNDS, VECTOR, INDICES, where="0 <= index < N")
def converted_to_fewer_bits(x, index):
    return take(x, index.to(torch.int8))


@trap(BOUNDS, VECTOR, "int32[N]", where="0 <= index < N", contiguous=True)
def viewed_as_bytes(x, index):
    return take(x, index.view(torch.int8)[: len(x)])


@trap(BOUNDS, VECTOR)
def range_from_one(x):
    return take(x, torch.arange(1, len(x) + 1))


@trap(BOUNDS, VECTOR)
def padded_indices(x):
    return take(x, torch.cat([torch.arange(len(x) - 1), torch.full([1], -1)]))


@trap(BOUNDS, VECTOR, INDICES)
def clamped_to_an_empty_range(x, index):
    return take(x, index.clamp(0, len(x) - 2))


@trap(BOUNDS, VECTOR, INDICES)
def remainder_keeps_its_sign(x, index):
    return take(x, index.fmod(len(x)))


@trap(BOUNDS, VECTOR)
def counts_that_atomics_raise(x):
    _count[(1,)](index := torch.zeros(len(x), dtype=torch.int32))
    return take(x, index)


# What is returned, and when it is written


@trap(COVERED, VECTOR)
def copied_before_it_is_written(x):
    early = (out := x.new_empty(len(x))).clone()
    fill(out)
    return early


@trap(COVERED, VECTOR)
def garbage_is_summed(x):
    return fill(x.new_empty(len(x) + 1), len(x)).sum()


@trap(COVERED, VECTOR)
def garbage_is_copied_in(x):
    return fill(x.new_empty(len(x))).copy_(x.new_empty(len(x)))


@trap(COVERED, VECTOR)
def written_through_a_mask(x):
    fill(x.new_zeros(1))
    (out := x.new_empty(len(x)))[x > 0] = 1
    return out


@trap(COVERED, VECTOR)
def every_other_is_written(x):
    fill(x.new_zeros(1))
    (out := x.new_empty(len(x)))[::2] = 1
    return out


@trap(COVERED, VECTOR)
def written_by_an_empty_grid(x):
    _fill[(1, len(x) // 2)](out := x.new_empty(1), 1, 0)
    return out


@trap(COVERED, VECTOR)
def only_warmed_up(x):
    fill(x.new_zeros(1))
    _fill.warmup(out := x.new_empty(8), 8, 0, grid=(1,))
    return out


class _Saving(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return fill(x.new_empty(len(x)))

    @staticmethod
    def backward(ctx, gradient):
        return fill(gradient.new_empty(len(gradient)), len(gradient) - 1)


@trap(COVERED, VECTOR)
def gradient_is_short(x):
    out = _Saving.apply(x := x.detach().requires_grad_())
    return torch.autograd.grad(out, x, torch.ones_like(out))


@trap(BOUNDS, VECTOR)
def gradient_of_a_sum_is_expanded(x):
    _Reading.apply(x.detach().requires_grad_()).sum().backward()


class _Reading(_Saving):
    @staticmethod
    def backward(ctx, gradient):
        _copy[(1,)](gradient, out := gradient.new_zeros(len(gradient)), len(gradient))
        return out


@trap(BOUNDS, MATRIX, contiguous=True)
def pointwise_keeps_the_order(x):
    rows(y := x.T * 2, y.stride(0), 1)
    rows(y, y.stride(0), y.stride(0) + 1)


@trap(BOUNDS, VECTOR)
def conversion_to_the_same_dtype_is_no_copy(x):
    fill(x.float())


@trap(BOUNDS, VECTOR)
def last_chunk_is_shorter(x):
    first, second = x.new_zeros(len(x) + 2).chunk(2)
    fill(second, len(first))


@trap(BOUNDS, VECTOR)
def slice_is_clipped(x):
    fill(x.new_zeros(len(x))[:5], 5)


@trap(BOUNDS, MATRIX)
def squeeze_drops_a_single_row(x):
    fill(x.new_zeros(len(x) * 8), len(x.new_zeros(len(x), 9).squeeze()) * 8)


@trap(BOUNDS, VECTOR)
def power_of_two_is_the_size(x):
    fill(x.new_zeros(len(x) + 1), max(triton.next_power_of_2(len(x)), 1))


_WORKSPACES = {}


@trap(BOUNDS, VECTOR)
def workspace_of_the_first_call(x):
    if "one" not in _WORKSPACES:
        _WORKSPACES["one"] = x.new_zeros(4)
    fill(_WORKSPACES["one"], len(x))
