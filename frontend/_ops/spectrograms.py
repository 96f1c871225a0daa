"""Overlapping frames of a signal, and their Fourier transforms."""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked, multiply
from oarlock._ops.fourier import transformed
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.padding import pad
from oarlock._ops.promotion import inexact
from oarlock._ops.shapes import conformed, integer, lesser
from oarlock._ops.sliding import cropped, placed
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

_LEAST_ENVELOPE = 1e-11  # of the squared windows; below it a sample is lost


def _steps(hop_length: int) -> dict[str, tuple[int]]:
    if hop_length < 1:
        raise ValueError(f"hop_length must be positive, but is {hop_length}")
    return {"strides": (hop_length,), "dilations": (1,)}


def _frames(x: Tensor, length: int, hop_length: int) -> Tensor:
    """The last axis becomes the frames, and then their samples."""
    steps, size = _steps(hop_length), x.shape[-1]
    if length < 1:
        raise ValueError(f"the length of a frame must be positive, but is {length}")
    guards.require_at_least(size, length, f"a frame of {length} does not fit in {size} samples")
    return prim.windows_of(x, counts=((size - length) // hop_length + 1,), taps=(length,), **steps)


def _added(frames: Tensor, hop_length: int) -> Tensor:
    """The transpose of `_frames`."""
    (count, length), steps = frames.shape[-2:], _steps(hop_length)
    guards.require_at_least(count, 1, "there are no frames")
    return prim.overlap_add(frames, ((count - 1) * hop_length + length,), **steps)


def _is_first(axis: int, x: Tensor, least_rank: int) -> bool:
    if axis not in (0, -1):
        raise ValueError(f"axis must be 0 or -1, but is {axis}")
    if x.ndim < least_rank:
        raise ValueError(f"x has {x.ndim} axes, but needs at least {least_rank}")
    return axis == 0


def _rotated(x: Tensor, count: int) -> Tensor:
    """With so many of its first axes at the end."""
    return x.transpose([(axis + count) % x.ndim for axis in range(x.ndim)])


@operation()
def frame(x: Tensor, frame_length: int, hop_length: int, axis: int = -1) -> Tensor:
    """The last axis becomes `[samples, frames]`, or the first one `[frames, samples]`."""
    if _is_first(axis, x, 1):
        return _rotated(_frames(_rotated(x, 1), frame_length, hop_length), -2)
    return prim.swap_last(_frames(x, frame_length, hop_length))


@operation()
def overlap_add(x: Tensor, hop_length: int, axis: int = -1) -> Tensor:
    """Adds up frames that are laid out as `frame` gives them."""
    if _is_first(axis, x, 2):
        return _rotated(_added(_rotated(x, 2), hop_length), -1)
    return _added(prim.swap_last(x), hop_length)


def _window(window: Tensor | None, length: int | None, n_fft: int, dtype: DType) -> Tensor:
    """In the middle of a frame. By default it is ones."""
    length = n_fft if length is None else length
    if not 0 < length <= n_fft:
        raise ValueError(f"win_length must be from 1 to n_fft, {n_fft}, but is {length}")
    if window is None:
        window = prim.full([length], 1, dtype.real_type)
    window = conformed(window, [length], f"the window must be a vector of win_length, {length}")
    return placed(window, [(n_fft - length) // 2], [n_fft])


@operation()
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
) -> Tensor:
    """The spectra of windowed frames, as `[..., frequencies, frames]`. Real ones give half."""
    if x.ndim not in (1, 2):
        raise ValueError("takes a signal or a batch of them")
    signal, taper = inexact(x), _window(window, win_length, n_fft, inexact(x).dtype)
    if center:
        if pad_mode not in ("constant", "reflect"):
            raise ValueError(f"pad_mode must be 'constant' or 'reflect', but is {pad_mode!r}")
        rows = signal.reshape([x.shape[0] if x.ndim == 2 else 1, 1, x.shape[-1]])
        rows = pad(rows, [n_fft // 2] * 2, pad_mode, None)
        signal = rows.reshape([*x.shape[:-1], rows.shape[-1]])
    frames = multiply(
        _frames(signal, n_fft, n_fft // 4 if hop_length is None else hop_length), taper
    )
    if onesided and frames.dtype.is_complex:
        raise ValueError("a complex signal or window has no one-sided spectrum")
    is_half = not frames.dtype.is_complex if onesided is None else onesided
    norm = "ortho" if normalized else "backward"
    return prim.swap_last(transformed(frames, None, [-1], norm, False, "in" if is_half else None))


def _kept(size: Dim, start: int, length: Sizes | None) -> Dim:
    if length is None:
        guards.require_at_least(size, 2 * start, "the signal is shorter than its padding")
        return size - 2 * start
    wanted = integer(length, "length")
    guards.require_at_least(wanted, 0, f"length cannot be {wanted}")
    return lesser(size - start, wanted)


@operation()
def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: Sizes | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft` is nearest to `x`. The windows must cover each sample."""
    x = inexact(x).cast(x.dtype.complex_type)
    if x.ndim not in (2, 3):
        raise ValueError("takes a spectrogram or a batch of them")
    taper, bins = _window(window, win_length, n_fft, x.dtype), n_fft // 2 + 1 if onesided else n_fft
    hop_length = n_fft // 4 if hop_length is None else hop_length
    if hop_length > (win_length or n_fft):
        raise ValueError(f"hop_length is {hop_length}, which leaves gaps between the windows")
    if onesided if return_complex else taper.dtype.is_complex:
        raise ValueError("return_complex excludes onesided, and a complex window needs it")
    x = conformed(x, (*x.shape[:-2], bins, x.shape[-1]), f"expected {bins} frequencies")
    norm, reals = "ortho" if normalized else "backward", None if return_complex else "out"
    frames = multiply(transformed(prim.swap_last(x), [n_fft], [-1], norm, True, reals), taper)
    squares = (taper * taper).cast(frames.dtype).broadcast(frames.shape[-2:])
    total, envelope = _added(frames, hop_length), _added(squares, hop_length)
    start = n_fft // 2 if center else 0
    count = _kept(total.shape[-1], start, length)
    total, envelope = (cropped(part, [start], [count]) for part in (total, envelope))
    covered, complaint = ~(abs(envelope) < _LEAST_ENVELOPE), "the windows leave sample {value} out"
    places = checked(prim.iota([count], 0), covered, ValueError, complaint)
    return total / prim.where(places >= 0, envelope, 1)
