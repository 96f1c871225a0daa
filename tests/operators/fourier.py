"""Fourier transforms against their defining sums, and spectrograms."""

from functools import partial

import numpy as np

import oarlock as paddle
from operators.complexes import in_pairs
from operators.spec import Call, Entry, positives, reals


def _along(x, axis, size, sign, norm, mirrors=False):
    """With `mirrors`, the elements that `x` lacks are the conjugates of those that it has."""
    count = min(x.shape[axis], size // 2 + 1 if mirrors else size)
    rows, columns = np.ogrid[:count, :size]
    matrix = np.exp(sign * 2j * np.pi * rows * columns / size)
    matrix *= 1 + (mirrors & (rows > 0) & (2 * rows < size))
    matrix /= size ** (0.5 if norm == "ortho" else (norm == "forward") == (sign < 0))
    return np.moveaxis(np.moveaxis(x, axis, -1)[..., :count] @ matrix, -1, axis)


def _transform(prefix, x, lengths, axes, norm):
    sign, to_reals = 1 if prefix[0] == "i" else -1, prefix in ("irfft", "hfft")
    for size, axis in zip(lengths, axes, strict=True):
        x = _along(x, axis, size, sign, norm, to_reals and axis == axes[-1])
    if prefix in ("rfft", "ihfft"):
        return x.take(range(lengths[-1] // 2 + 1), axes[-1])
    return x.real if to_reals else x


def _family(prefix):
    """The three share their code, so each has other arguments, and only one checks gradients."""
    takes_pairs = prefix not in ("rfft", "ihfft")
    x = reals(2, 3, 2) if takes_pairs else reals(2, 3)
    whole = partial(_transform, prefix)

    def one(x, n, axis, norm):
        return whole(x, [n], [axis], norm)

    return [
        in_pairs(getattr(paddle.fft, prefix), one, [Call(x, 4, -1, "backward")], takes_pairs),
        *(
            in_pairs(getattr(paddle.fft, prefix + suffix), whole, [], takes_pairs, [call])
            for suffix, call in (
                ("2", Call(x, [2, 5], [1, 0], "ortho")),
                ("n", Call(x, [3, 2], [0, 1], "forward")),
            )
        ),
    ]


def _frame(x, length, hop):
    return np.lib.stride_tricks.sliding_window_view(x, length)[::hop].T


def _overlap_add(x, hop):
    spare = (x.shape[1] - 1) * hop
    return sum(np.pad(frame, (k * hop, spare - k * hop)) for k, frame in enumerate(x.T))


def _stft(x, n_fft, hop, window):
    frames = _frame(np.pad(x, n_fft // 2, "reflect"), n_fft, hop)
    return np.fft.rfft(frames * window[:, None], axis=0)


def _istft(x, n_fft, hop, window):
    frames = np.fft.irfft(x, axis=0) * window[:, None]
    envelope = _overlap_add(np.ones_like(frames) * window[:, None] ** 2, hop)
    return (_overlap_add(frames, hop) / envelope)[n_fft // 2 : -(n_fft // 2)]


def brief(function, reference, *samples, bad=()):
    return Entry(function, reference, samples, bad=bad, brief=True)


ENTRIES = [
    *(x for prefix in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft") for x in _family(prefix)),
    brief(paddle.fft.fftfreq, np.fft.fftfreq, Call(5, 0.5), Call(4)),
    brief(paddle.fft.rfftfreq, np.fft.rfftfreq, Call(5, 0.5)),
    brief(paddle.fft.fftshift, np.fft.fftshift, Call(reals(2, 3))),
    brief(paddle.fft.ifftshift, np.fft.ifftshift, Call(reals(2, 3), 1)),
    brief(
        paddle.signal.frame,
        _frame,
        Call(reals(8), 3, 2),
        bad=[(ValueError, "does not fit", Call(reals(2), 3, 2))],
    ),
    brief(paddle.signal.overlap_add, _overlap_add, Call(reals(3, 4), 2)),
    in_pairs(paddle.signal.stft, _stft, [Call(reals(7), 4, 2, window=positives(4))], False),
    in_pairs(paddle.signal.istft, _istft, [Call(reals(3, 3, 2), 4, 2, window=positives(4))]),
]
