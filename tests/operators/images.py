"""Convolutions, pooling, padding, resizing and the norms of channels.

The references take the channels first, and read settings only as the samples give them.
"""

import numpy as np

from oarlock._ops import (
    activations,
    adaptive_pooling,
    convolutions,
    dropout,
    norms,
    padding,
    patches,
    pooling,
    resizing,
    standardizing,
    unpooling,
    warping,
)
from operators import draws
from operators.spec import INF, NAN, Call, Entry, f32, others, positives, reals, uniform


def windows(x, taps, stride, pad, dilation=1, fill=0):
    """[batch, channels, windows..., taps...]"""
    rank = x.ndim - 2
    x = np.pad(x, [(0, 0)] * 2 + [(pad, pad)] * rank, constant_values=fill)
    spans = (np.broadcast_to(taps, rank) - 1) * dilation + 1
    view = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    return view[..., *[slice(None, None, stride)] * rank, *[slice(None, None, dilation)] * rank]


def conv2d(x, w, bias=0, stride=1, padding=0, dilation=1, groups=1):
    parts = np.split(windows(x, w.shape[2:], stride, padding, dilation), groups, 1)
    pairs = zip(parts, np.split(w, groups), strict=True)
    y = np.concatenate([np.einsum("bchwij,mcij->bmhw", *pair) for pair in pairs], 1)
    return y + np.reshape(bias, [-1, 1, 1])


def conv1d_transpose(x, w, stride, padding, output_padding):
    y = np.zeros([len(x), w.shape[1], (x.shape[2] - 1) * stride + w.shape[2] + output_padding])
    for o, k in np.ndindex(x.shape[2], w.shape[2]):
        y[..., o * stride + k] += x[..., o] @ w[..., k]
    return y[..., padding:-padding]


def max_pool2d(x, kernel_size, stride, padding=0):
    return windows(x, kernel_size, stride, padding, fill=-INF).max((4, 5))


def avg_pool1d(x, kernel_size, stride, padding):
    return np.nanmean(windows(x, kernel_size, stride, padding, fill=NAN), 3)


def max_unpool1d(x, indices, kernel_size):
    y = np.zeros([*x.shape[:2], x.shape[2] * kernel_size])
    np.put_along_axis(y, indices, x, 2)
    return y


def adaptive(reduce):
    def pool(x, count):
        cuts = [(k * x.shape[2] // count, -(-(k + 1) * x.shape[2] // count)) for k in range(count)]
        return np.stack([reduce(x[..., start:end], 2) for start, end in cuts], 2)

    return pool


def linear_interpolation(x, size, mode):
    places = (np.arange(*size) + 0.5) * x.shape[2] / size[0] - 0.5
    return np.apply_along_axis(lambda row: np.interp(places, np.arange(len(row)), row), 2, x)


def grid_sample(x, grid):
    rows, columns = (
        np.maximum(1 - abs((grid[..., [k]] + 1) / 2 * (n - 1) - np.arange(n)), 0)
        for k, n in ((1, x.shape[2]), (0, x.shape[3]))
    )
    return np.einsum("bcij,bhwi,bhwj->bchw", x, rows, columns)


def deform_conv2d(x, offset, weight, mask):
    """For a filter of one row."""
    rows, columns = np.indices(offset.shape[2:])
    taps = []
    for k in range(weight.shape[3]):
        places = np.stack([columns + k + offset[:, 2 * k + 1], rows + offset[:, 2 * k]], -1)
        taps.append(grid_sample(x, 2 * places / (np.array(x.shape[:1:-1]) - 1) - 1) * mask[:, [k]])
    return np.einsum("kbchw,fck->bfhw", taps, weight[:, :, 0])


def affine_grid(theta, shape):
    places = np.meshgrid(np.linspace(-1, 1, shape[3]), np.linspace(-1, 1, shape[2]))
    return np.einsum("bij,jhw->bhwi", theta, [*places, np.ones(shape[2:])])


def fold(x, output_sizes, kernel_sizes):
    y = np.zeros([len(x), 1, *output_sizes])
    places = windows(np.arange(y[0].size).reshape(1, *y.shape[1:]), kernel_sizes, 1, 0)
    np.add.at(y.reshape(len(x), -1), (slice(None), places.reshape(x.shape[2], -1).T), x)
    return y


def temporal_shift(x, seg_num):
    clips = np.pad(x.reshape(-1, seg_num, *x.shape[1:]), [(0, 0), (1, 1), *[(0, 0)] * 3])
    parts = clips[:, :-2, :1], clips[:, 2:, 1:2], clips[:, 1:-1, 2:]
    return np.concatenate(parts, 2).reshape(x.shape)


def standard(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def local_response_norm(x, size, alpha):
    mean = windows((x * x).swapaxes(1, 2), size, 1, size // 2).mean(3).swapaxes(1, 2)
    return x / (1 + alpha * mean) ** 0.75


def rms_norm(x, shape, weight):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight


def units(x, key, dtype=np.float32):
    return draws.unit(*draws.words(key, x.shape)[:2], dtype)


def alpha_dropout(x, key, p, axis):
    limit = -1.7580993408473766
    return (np.where(units(x, key) >= p, x, limit) - p * limit) / np.sqrt(
        (1 - p) * (1 + p * limit**2)
    )


def gumbel_softmax(x, key, temperature, hard, axis):
    weights = np.exp((x - np.log(-np.log(units(x, key, np.float64)))) / temperature)
    return weights / weights.sum(axis, keepdims=True)


def batch_norm(x, weight, training=False):
    """The running statistics get no gradient, so they are not among the sample's arrays."""
    mean, variance = (weight.detach() * 0 + start for start in (0.5, 4))
    return standardizing.batch_norm(x, mean, variance, weight, training=training)


IMAGE, LINE, TABLE = reals(2, 2, 4, 5), reals(2, 2, 5), reals(3, 4)
PLACES = np.array([[[1, 2], [0, 3]]], np.int32)

ENTRIES = [
    Entry(
        convolutions.conv2d,
        conv2d,
        [Call(IMAGE, others(3, 2, 3, 2), others(3), 1, 1)],
        bad=[
            (ValueError, "weight is for 3 channels", Call(IMAGE, others(2, 3, 1, 1))),
            (ValueError, "does not fit in", Call(IMAGE, others(2, 2, 5, 5))),
            (ValueError, "3 channels cannot form 2", Call(IMAGE, others(3, 1, 1, 1), groups=2)),
            (ValueError, "stride must be at least 1", Call(IMAGE, others(2, 2, 1, 1), stride=0)),
        ],
        name="convolution",
    ),
    Entry(
        convolutions.conv1d_transpose,
        conv1d_transpose,
        [Call(LINE, others(2, 3, 4), stride=2, padding=1, output_padding=1)],
        bad=[(ValueError, r"from \[5\] to \[5\]", Call(LINE, others(2, 3, 1), output_size=6))],
        name="conv_transpose",
    ),
    Entry(
        pooling.max_pool2d,
        max_pool2d,
        [Call(IMAGE, 3, 2, 1)],
        bad=[(ValueError, "must have 4 axes", Call(LINE, 2))],
        name="max_pool",
    ),
    Entry(pooling.avg_pool1d, avg_pool1d, [Call(LINE, 3, 2, 1)], name="avg_pool"),
    Entry(
        pooling.lp_pool1d,
        lambda x, p, k: (windows(x, k, k, 0) ** p).sum(3) ** (1 / p),
        [Call(LINE, 2, 2)],
        name="lp_pool",
    ),
    Entry(
        unpooling.max_unpool1d,
        max_unpool1d,
        [Call(reals(1, 2, 2), PLACES, 2)],
        bad=[(IndexError, "index 4 is out of range", Call(reals(1, 2, 2), PLACES + 1, 2))],
        name="max_unpool",
    ),
    Entry(
        adaptive_pooling.adaptive_avg_pool1d,
        adaptive(np.mean),
        [Call(LINE, 3)],
        name="adaptive_avg_pool",
    ),
    Entry(
        adaptive_pooling.adaptive_max_pool1d,
        adaptive(np.max),
        [Call(LINE, 3)],
        name="adaptive_max_pool",
    ),
    Entry(
        adaptive_pooling.fractional_max_pool2d,
        lambda x, size, random_u: np.maximum.reduceat(x, [0, 2], 3).max(2, keepdims=True),
        [],
        [Call(IMAGE, [1, 2], random_u=0.3)],
        name="fractional_max_pool",
    ),
    Entry(
        padding.pad,
        lambda x, pad, mode: np.pad(x, [(0, 0), (0, 0), pad], mode),
        [Call(LINE, [2, 1], "reflect")],
        bad=[(ValueError, "cannot reflect 5 of 5", Call(LINE, [5, 0], "reflect"))],
    ),
    Entry(
        resizing.interpolate,
        linear_interpolation,
        [Call(LINE, [7], mode="linear")],
        bad=[(ValueError, "either size or scale_factor", Call(IMAGE))],
    ),
    Entry(warping.grid_sample, grid_sample, [], [Call(IMAGE, uniform(-1.3, 1.3, 2, 2, 3, 2))]),
    Entry(
        warping.deform_conv2d,
        deform_conv2d,
        [Call(reals(1, 2, 2, 3), reals(1, 4, 2, 2), reals(2, 2, 1, 2), mask=reals(1, 2, 2, 2))],
        brief=True,
    ),
    Entry(warping.affine_grid, affine_grid, [], [Call(reals(2, 2, 3), [2, 1, 3, 4])]),
    Entry(
        patches.unfold,
        lambda x, k: windows(x, k, 1, 0).transpose(0, 1, 4, 5, 2, 3).reshape(2, 8, -1),
        [],
        [Call(IMAGE, 2)],
        name="unfold_patches",
    ),
    Entry(patches.fold, fold, [], [Call(reals(2, 4, 6), [3, 4], 2)]),
    Entry(
        patches.pixel_shuffle,
        lambda x, r: x.reshape(r, r, 2, 3).transpose(2, 0, 3, 1).reshape(1, 1, 4, 6),
        [],
        [Call(reals(1, 4, 2, 3), 2)],
    ),
    Entry(
        patches.pixel_unshuffle,
        lambda x, r: np.concatenate([x[..., i::r, j::r] for i, j in np.ndindex(r, r)], 1),
        [],
        [Call(reals(2, 1, 4, 6), 2)],
    ),
    Entry(
        patches.channel_shuffle,
        lambda x, _: x[:, [0, 3, 1, 4, 2, 5]],
        [],
        [Call(reals(2, 6, 1, 2), 2)],
    ),
    Entry(patches.temporal_shift, temporal_shift, [], [Call(reals(4, 4, 1, 2), 2)]),
    Entry(batch_norm, lambda x, w: (x - 0.5) / np.sqrt(4 + 1e-5) * w, [Call(TABLE, others(4))]),
    Entry(
        batch_norm,
        lambda x, w, _: standard(x, 0) * w,
        [Call(TABLE, others(4), True)],
        name="batch_norm_training",
    ),
    Entry(standardizing.instance_norm, lambda x: standard(x, 2), [], [Call(LINE)]),
    Entry(
        standardizing.group_norm,
        lambda x, n, w: standard(x.reshape(3, n, -1), 2).reshape(x.shape) * w[:, None],
        [Call(reals(3, 4, 2), 2, others(4))],
        bad=[(ValueError, "4 channels cannot form 3 groups", Call(TABLE, 3))],
    ),
    Entry(
        standardizing.local_response_norm, local_response_norm, [], [Call(reals(2, 4, 3), 3, 0.5)]
    ),
    Entry(
        lambda *given: standardizing.rms_norm(*given)[0],
        rms_norm,
        [],
        [Call(TABLE, [4], others(4))],
        name="rms_norm",
    ),
    Entry(
        dropout._dropout,
        lambda x, key, p, *_: np.where(units(x, key) >= p, x / (1 - p), 0),
        [Call(TABLE, draws.KEY, 0.25, None, True)],
    ),
    Entry(dropout._dropout_downscale, lambda x, p: x * (1 - p), [Call(TABLE, 0.25)]),
    Entry(dropout._alpha_dropout, alpha_dropout, [], [Call(TABLE, draws.KEY, 0.25, None)]),
    Entry(
        dropout._rrelu,
        lambda x, key, a, b: np.where(x < 0, x * (a + (b - a) * units(x, key)), x),
        [],
        [Call(f32(TABLE), draws.KEY, 0.1, 0.4)],
    ),
    Entry(dropout._gumbel_softmax, gumbel_softmax, [], [Call(TABLE, draws.KEY, 2.0, False, -1)]),
    Entry(
        norms.spectral_norm,
        lambda w, *_: w / np.linalg.norm(w, 2),
        [],
        [Call(np.outer(reals(3), reals(4)), others(3), others(4), 0, 2, 0.0)],
    ),
    Entry(activations.prelu, lambda x, w: np.where(x > 0, x, x * w), [Call(TABLE, positives(4))]),
    Entry(
        activations.maxout,
        lambda x, n: x.reshape(2, -1, n, 4, 5).max(2),
        [Call(IMAGE, 2)],
    ),
    Entry(activations.swiglu, lambda x, y: x * y / (1 + np.exp(-x)), [Call(TABLE, others(3, 4))]),
]
