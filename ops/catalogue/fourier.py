"""The short-time Fourier transform."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...codegen import (
    Array,
    Local,
    Value,
    arithmetic,
    as_index,
    as_value,
    confined,
    hold,
    loop,
    loops,
    otherwise,
    scratch,
    when,
    where,
)
from ...codegen.ir import REAL
from ...shapes import Condition, Size, every, minimum, product, require, same_sizes, within
from .. import Data, Input, Integer, Tensor, operator
from .dtypes import FLOAT, NUMERIC
from .refusing import expect

Length = Annotated[Size, Integer(low=1)]


def _hop(n_fft: Size, hop_length: Size | None) -> Size:
    return n_fft // 4 if hop_length is None else hop_length


@operator(floats="summed")
def stft(
    data: Annotated[Tensor, Input(FLOAT, min_rank=1, max_rank=2)],
    window: Annotated[Tensor, Input(NUMERIC, rank=1)],
    *,
    n_fft: Length,
    hop_length: Length | None = None,
    win_length: Length | None = None,
    normalized: bool = False,
    onesided: bool = True,
) -> Tensor:
    """The Fourier transform of each windowed frame of `n_fft` samples along the last axis.

    Frames start `hop_length` apart, by default `n_fft // 4`, and the signal is not padded. That
    axis becomes three: frequencies, frames, and the real and imaginary part. `onesided` keeps the
    frequencies up to `n_fft // 2`; `normalized` divides by the square root of `n_fft`.

    Differs from TVM: a window shorter than `n_fft` is centred between zeros, as in PyTorch.
    """
    size, hop = data.shape[-1], _hop(n_fft, hop_length)
    require(
        n_fft <= size, "n_fft, {n_fft}, must not exceed the length {size}", n_fft=n_fft, size=size
    )
    require(hop >= 1, "with no hop_length, n_fft must be >= 4, not {n_fft}", n_fft=n_fft)
    width = n_fft if win_length is None else win_length
    require(width <= n_fft, "win_length, {width}, must not exceed n_fft", width=width)
    message = "the window must have {width} elements, not {given}"
    require(window.shape[0] == width, message, width=width, given=window.shape[0])
    frequencies = n_fft // 2 + 1 if onesided else n_fft
    return data.like([*data.shape[:-1], frequencies, (size - n_fft) // hop + 1, 2])


@stft.compute
def _(
    out: Array,
    data: Array,
    window: Array,
    *,
    n_fft: Size,
    hop_length: Size | None,
    normalized: bool,
) -> None:
    room = minimum(n_fft, product(data.shape))  # an empty batch needs none
    frame = scratch([room, 2], REAL)
    roots = scratch(frame.shape, REAL)
    with loop(room) as k:
        angle = as_value(k, REAL) * (-2 * np.pi) / n_fft
        roots[k, 0], roots[k, 1] = arithmetic.cos(angle), arithmetic.sin(angle)
    divisor = arithmetic.sqrt(as_value(n_fft, REAL)) if normalized else 1
    *batch, frequencies, frames, _ = out.shape
    with loops([*batch, frames]) as (*signal, time):
        with loop(n_fft) as k:
            tap = k - (n_fft - window.shape[0]) // 2
            weight = where(within(tap, window.shape[0]), window[tap].cast(REAL), 0)
            sample = data[*signal, time * _hop(n_fft, hop_length) + k].cast(REAL)
            frame[k, 0], frame[k, 1] = weight * sample, 0
        _transform(frame, roots)
        with loops([frequencies, 2]) as (k, part):
            out[*signal, k, time, part] = (frame[k, part] / divisor).cast(out.dtype)


def _transform(frame: Array, roots: Array) -> None:
    """Stockham's transform, in place: one pass for each prime factor of the length.

    Before a pass, row `k * stride + s` holds frequency k of the samples `s, s + stride, ...`.
    """
    size = frame.shape[0]
    joined, stride, radix = scratch(frame.shape, REAL), Local(size), Local(2)
    with loop(size):
        with when(stride.value % radix.value == 0):
            stride.value /= radix.value
            _join(frame, joined, roots, radix.value, stride.value)
            frame.assign(joined)
        with otherwise():
            radix.value += 1


def _join(frame: Array, joined: Array, roots: Array, radix: Value, stride: Value) -> None:
    """Joins each `radix` interleaved transforms into one, whose samples are `stride` apart."""
    size = frame.shape[0]
    with loop(size) as row:
        offset = arithmetic.mod(row, stride)
        step = hold(row - offset)
        first = hold(arithmetic.mod(step, size / radix) * radix + offset)
        real, imaginary, phase = Local(0.0), Local(0.0), Local(0)
        with loop(as_index(radix)) as term:
            source, root = confined(first + stride * term, size), confined(phase.value, size)
            real.value += frame[source, 0] * roots[root, 0] - frame[source, 1] * roots[root, 1]
            imaginary.value += frame[source, 0] * roots[root, 1] + frame[source, 1] * roots[root, 0]
            advanced = phase.value + step
            phase.value = where(advanced < size, advanced, advanced - size)
        joined[row, 0], joined[row, 1] = real.value, imaginary.value


@stft.law("every frame that fits")
def _(out: Tensor, data: Tensor, _: Tensor, *, n_fft: Size, hop_length: Size | None) -> Condition:
    hop = n_fft // 4 if hop_length is None else hop_length
    last_end = (out.shape[-2] - 1) * hop + n_fft
    return within(data.shape[-1] - last_end, hop)


@stft.law("every frequency")
def _(out: Tensor, data: Tensor, _: Tensor, *, n_fft: Size, onesided: bool) -> Iterator[Condition]:
    k = every("k")
    yield (k < out.shape[-3]) == (2 * k <= n_fft if onesided else k < n_fft)
    yield same_sizes(out.shape[:-3], data.shape[:-1]) & (out.shape[-1] == 2) & (out.shape[-2] > 0)


@stft.reference
def _(
    data: Data,
    window: Data,
    *,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    normalized: bool,
    onesided: bool,
) -> Data:
    hop = n_fft // 4 if hop_length is None else hop_length
    expect(data.ndim in (1, 2) and hop >= 1 and 1 <= n_fft <= data.shape[-1], "bad frames")
    expect(window.shape == (n_fft if win_length is None else win_length,), "not win_length")
    expect(1 <= len(window) <= n_fft, "bad window")
    missing = n_fft - len(window)
    weights = np.pad(window.astype(float), (missing // 2, missing - missing // 2))
    frames = sliding_window_view(data, n_fft, -1)[..., ::hop, :] * weights
    transform = np.fft.rfft if onesided else np.fft.fft
    spectra = transform(frames, norm="ortho" if normalized else None).mT
    return np.stack([spectra.real, spectra.imag], -1).astype(data.dtype)
