"""Fourier transforms and their windows."""

from typing import Annotated

from ....shapes import DType, require
from ...declaration.structural import Axis
from ...declaration.tensor import Input, Tensor
from .creating import FLOAT32
from .declaring import Channels, Count, Positive, Scalar, Vector, require_shape, rule


def _require_parts(signal: Tensor, low: int, high: int) -> None:
    parts = signal.shape[-1]
    message = "the last axis must have {low} to {high} entries (real, imaginary), not {parts}"
    require((parts >= low) & (parts <= high), message, low=low, high=high, parts=parts)


@rule("DFT")
def fourier_transform(
    x: Channels,
    *,
    dft_length: Positive | None = None,
    axis: Axis = -2,
    inverse: bool = False,
    onesided: bool = False,
) -> Tensor:
    """The discrete Fourier transform along an axis. The last axis holds the parts of a number."""
    require(axis != x.rank - 1, "axis must not be the last")
    to_real, to_half = onesided and inverse, onesided and not inverse
    _require_parts(x, 1 + to_real, 2 - to_half)
    whole = 2 * (x.shape[axis] - 1) if to_real else x.shape[axis]
    length = whole if dft_length is None else dft_length
    require(length >= 1, "the signal must not be empty")
    return x.resized(axis, length // 2 + 1 if to_half else length).resized(x.rank - 1, 2 - to_real)


@rule("STFT")
def short_time_fourier_transform(
    signal: Annotated[Tensor, Input(min_rank=2, max_rank=3)],
    window: Vector | None = None,
    *,
    frame_step: Positive,
    frame_length: Positive | None = None,
    onesided: bool = True,
) -> Tensor:
    """The Fourier transform of each frame of `[batch, samples, parts]`."""
    batch, samples = signal.shape[:2]
    if signal.rank == 3:  # PyTorch leaves out the last axis of a real signal
        _require_parts(signal, 1, 2)
    implied = samples if window is None else window.shape[0]
    length = implied if frame_length is None else frame_length
    require_shape("window", window, [length])
    message = "a frame of {length} must fit in {samples} samples"
    require((length >= 1) & (length <= samples), message, length=length, samples=samples)
    frames = (samples - length) // frame_step + 1
    return signal.like([batch, frames, length // 2 + 1 if onesided else length, 2])


@rule("BlackmanWindow HammingWindow HannWindow")
def window(*, size: Count, output_datatype: DType = FLOAT32) -> Tensor:
    """A window function."""
    return Tensor([size], output_datatype)


@rule("MelWeightMatrix")
def mel_weight_matrix(
    lower_edge_hertz: Scalar,
    upper_edge_hertz: Scalar,
    *,
    num_mel_bins: Count,
    dft_length: Count,
    sample_rate: Positive,
    output_datatype: DType = FLOAT32,
) -> Tensor:
    """The weights that map the bins of a one-sided spectrum to mel bins."""
    return Tensor([dft_length // 2 + 1, num_mel_bins], output_datatype)
