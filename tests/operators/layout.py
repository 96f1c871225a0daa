"""Functions that make tensors, or move elements without changing them."""

import numpy as np

import oarlock as paddle
from operators.spec import INF, NAN, Call, Entry, f32, flags, i64, ints, others, reals

X = reals(2, 3, 4)


def strided_slice(x, axes, starts, ends, strides=(1, 1)):
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts, ends, strides, strict=False):
        index[axis] = slice(*bounds)
    return x[tuple(index)]


def diag(x, offset=0, padding_value=0):
    if x.ndim == 2:
        return np.diag(x, offset)
    return np.where(np.diag(np.ones(len(x)), offset), np.diag(x, offset), padding_value)


def split(x, sections, axis=0):
    cuts = sections if isinstance(sections, int) else np.cumsum(sections[:-1])
    return np.split(x, cuts, axis)


def unstack(x, axis=0, num=None):
    return [np.take(x, k, axis) for k in range(x.shape[axis])]


def gather(x, index, axis=0):
    if isinstance(index, int):
        return np.take_along_axis(x, axis, index)
    return np.take(x, index, axis)


def getitem(x, *index):
    return x[index]


def squeeze(x, axis=None):
    return np.squeeze(x, None if axis is None else tuple(k for k in axis if x.shape[k] == 1))


def flatten(x, start=0, stop=-1):
    return x.reshape(*x.shape[:start], -1, *x.shape[stop:][1:])


def arange(*bounds, dtype=None):
    return np.arange(*(np.asarray(x).item() for x in bounds), dtype=dtype)


def meshgrid(*vectors, indexing="ij"):
    return np.meshgrid(*vectors, indexing=indexing)


ENTRIES = [
    Entry(paddle.clone, np.copy, [Call(X)]),
    Entry(lambda x: x.detach(), np.copy, [], [Call(X)], name="detach"),
    Entry(
        paddle.full,
        lambda shape, value, dtype=None: np.full(shape, value, dtype or np.float32),
        [Call([2, 3], 1.5), Call([], 7), Call([0, 2], 1, "int8"), Call([2], 2**60 + 1, "int64")],
        [
            Call([2], True, expect=[True, True]),
            Call([1], "-inf", expect=[-INF]),
            Call([2], f32([NAN])),
        ]
        + [
            Call(i64([2, 1]), 3, fixed=True),
            Call([i64(2), 3], 3),
            Call([2], 1.5, "float16", gives="float16"),
        ],
        [
            (ValueError, "negative size", Call([-1], 0)),
            (ValueError, "one element", Call([2], reals(2))),
        ]
        + [(NotImplementedError, "pin_memory", Call([2], 0, pin_memory=True))]
        + [
            (ValueError, "device", Call([2], 0, device="npu")),
            (ValueError, "not a number", Call([2], "a")),
        ],
    ),
    Entry(
        paddle.full_like, np.full_like, [Call(X, 2.5)], [Call(X, 2.5, "int32"), Call(flags(2), 1)]
    ),
    Entry(
        paddle.arange,
        arange,
        [Call(5), Call(7, -2, -3), Call(0, 1, 0.3), Call(3, 0), Call(2**60, 2**60 + 3)],
        [Call(0, 4, dtype="int32"), Call(0.0, 3.0), Call(0, 4, 1.5, "int64", expect=[0, 1, 2, 3])],
        [
            (ValueError, "cannot be 0", Call(0, 3, 0)),
            (ValueError, "finite", Call(INF)),
            (TypeError, "numbers", Call("3")),
        ],
        name="progression",
    ),
    Entry(paddle.arange, arange, [Call(i64(5)), Call(i64([7]), 0, i64([-2]), fixed=True)]),
    Entry(
        paddle.linspace,
        lambda start, stop, num, dtype=None: np.linspace(start, stop, num, dtype=dtype),
        [Call(-1, 2, 7), Call(0, 1, 1), Call(0, 1, 0), Call(0, 10, 4, "int32")],
        bad=[(ValueError, "negative", Call(0, 1, -1))],
    ),
    Entry(paddle.eye, np.eye, [Call(3), Call(2, 4), Call(2, 0), Call(2, dtype="int32")]),
    Entry(
        paddle.meshgrid,
        meshgrid,
        [Call(reals(2), others(3)), Call(reals(2), others(3), reals(4), indexing="xy")],
        bad=[(ValueError, "vectors", Call(X))],
    ),
    Entry(
        paddle.diagflat,
        np.diagflat,
        [Call(reals(5)), Call(reals(2, 3), 2), Call(reals(2, 1, 2), -1), Call(reals(), 1)],
        [
            Call(reals(0, 2), -2),
            Call(reals(0)),
            Call(f32([INF, NAN])),
            Call(flags(3)),
            Call(ints(3, dtype="int32")),
        ],
        [(TypeError, "'offset' must be int", Call(X, 1.0))],
    ),
    Entry(
        paddle.diag,
        diag,
        [Call(reals(3), -1, 7), Call(reals(3, 4), 2)],
        [Call(reals(3, 4), 5)],
        [(ValueError, "a vector or a matrix", Call(X))],
    ),
    Entry(
        paddle.diagonal,
        np.diagonal,
        [Call(X), Call(X, -1, 2, 1)],
        [Call(X, -9)],
        [(ValueError, "twice", Call(X, 0, 1, -2)), (ValueError, "two axes", Call(reals(2)))],
    ),
    Entry(paddle.trace, np.trace, [Call(X, 1, 1, 2)], [Call(ints(3, 3))]),
    Entry(
        paddle.tril, np.tril, [Call(X), Call(X, -1)], bad=[(ValueError, "two axes", Call(reals(2)))]
    ),
    Entry(paddle.triu, np.triu, [Call(X, 1)], [Call(flags(3, 3))]),
    Entry(paddle.shape, lambda x: i64(x.shape), [Call(X), Call(reals())]),
    Entry(paddle.numel, np.size, [Call(X), Call(reals(0, 2))]),
    Entry(paddle.rank, lambda x: np.int32(x.ndim), [Call(X)]),
    Entry(
        paddle.reshape,
        np.reshape,
        [Call(X, [4, -1]), Call(reals(1), [])],
        [Call(f32([[1, 2]]), [0, 0, 1], expect=[[[1.0], [2.0]]]), Call(reals(0, 3), [-1, 3])]
        + [Call(X, i64([6, 4]), fixed=True), Call(X, [i64(2), -1])],
        [
            (ValueError, r"cannot give \[2, 3, 4\] the shape \[5, -1\]", Call(X, [5, -1])),
            (ValueError, "only one", Call(X, [-1, -1])),
        ],
    ),
    Entry(
        paddle.flatten,
        flatten,
        [Call(X), Call(X, 0, 1), Call(reals())],
        bad=[(ValueError, "comes after", Call(X, 2, 1))],
    ),
    Entry(
        paddle.unflatten,
        lambda x, axis, shape: x.reshape(*x.shape[:axis], *shape, *x.shape[axis:][1:]),
        [Call(X, -1, [2, -1])],
        bad=[(ValueError, "cannot give", Call(X, 1, [2, 2]))],
    ),
    Entry(
        paddle.squeeze,
        squeeze,
        [Call(reals(1, 3, 1), fixed=True), Call(reals(1, 3, 1), [1, -1], fixed=True), Call(X)],
    ),
    Entry(
        paddle.unsqueeze,
        np.expand_dims,
        [Call(X, 1), Call(X, [0, -1])],
        bad=[(ValueError, "axis 4", Call(X, 4))],
    ),
    Entry(
        paddle.transpose,
        np.transpose,
        [Call(X, [2, 0, -2])],
        bad=[(ValueError, "not an order", Call(X, [0, 1]))],
    ),
    Entry(paddle.swapaxes, np.swapaxes, [Call(X, 0, -1)], name="swapaxes"),
    Entry(
        paddle.matrix_transpose,
        np.matrix_transpose,
        [Call(X)],
        bad=[(ValueError, "two axes", Call(reals(2)))],
    ),
    Entry(
        paddle.t,
        np.transpose,
        [Call(reals(2, 3)), Call(reals(3))],
        bad=[(ValueError, "two axes", Call(X))],
    ),
    Entry(
        paddle.moveaxis,
        np.moveaxis,
        [Call(X, [0, 1], [2, 0])],
        bad=[(ValueError, "same length", Call(X, [0], [1, 2]))],
    ),
    Entry(
        paddle.expand,
        np.broadcast_to,
        [Call(reals(3, 1), [2, 3, 4])],
        [Call(f32([[1], [2]]), [-1, 2], expect=[[1.0, 1], [2, 2]]), Call(reals(1), [0])],
        [
            (ValueError, "cannot broadcast", Call(reals(3), [4])),
            (ValueError, "cannot broadcast", Call(reals(3), [1])),
        ],
    ),
    Entry(paddle.expand_as, lambda x, y: np.broadcast_to(x, y.shape), [Call(reals(3, 1), X)]),
    Entry(
        paddle.broadcast_tensors,
        lambda xs: np.broadcast_arrays(*xs),
        [Call([reals(3, 1), others(4)])],
    ),
    Entry(
        paddle.tile, np.tile, [Call(reals(2, 3), [2, 1, 3]), Call(X, [2])], [Call(reals(2), [0])]
    ),
    Entry(paddle.flip, np.flip, [Call(X, [0, -1])], [Call(reals(0, 2), 0)]),
    Entry(
        paddle.roll,
        np.roll,
        [Call(X, 5), Call(X, [-1, 7], [1, 2])],
        [Call(reals(0, 2), 1, 0), Call(X, 4, 2)],
        [(ValueError, "one shift for each", Call(X, [1, 2], 0))],
    ),
    Entry(
        paddle.concat,
        np.concatenate,
        [Call([reals(2, 3), others(2, 1), reals(2, 0)], -1)],
        [Call([ints(2, 3), ints(1, 3)], i64(0))],
        [
            (ValueError, "may differ only at axis 0", Call([reals(2, 3), reals(2, 4)])),
            (ValueError, "dtypes differ", Call([reals(2), ints(2)])),
        ]
        + [(ValueError, "nothing", Call([])), (ValueError, "use stack", Call([reals()]))],
    ),
    Entry(
        paddle.stack,
        np.stack,
        [Call([reals(2, 3), others(2, 3)], -1), Call([reals(), others()])],
        bad=[(ValueError, "shapes differ", Call([reals(2), reals(3)]))],
    ),
    Entry(
        paddle.split,
        split,
        [Call(X, 2, 2), Call(X, [1, 0, -1], 1)],
        [Call(X, 3, i64(1))],
        [
            (ValueError, "cannot cut the 3 elements", Call(X, 2, 1)),
            (ValueError, "cannot cut", Call(X, [1, 2])),
        ],
    ),
    Entry(paddle.chunk, split, [Call(X, 2, -1)]),
    Entry(paddle.unstack, unstack, [Call(X, 1, 3)], bad=[(ValueError, "size 5", Call(X, 1, 5))]),
    Entry(paddle.unbind, unstack, [Call(X, fixed=True)]),
    Entry(
        paddle.slice,
        strided_slice,
        [Call(X, [1, 2], [1, -3], [99, -1])],
        [Call(X, [0], [2], [1]), Call(X, [2], i64([1]), [i64(3)], fixed=True)],
        [(ValueError, "same length", Call(X, [0, 1], [0], [1]))],
    ),
    Entry(
        paddle.strided_slice,
        strided_slice,
        [Call(X, [1, 2], [0, 9], [3, -9], [2, -3])],
        bad=[(ValueError, "cannot be 0", Call(X, [0], [0], [1], [0]))],
    ),
    Entry(
        paddle.narrow,
        lambda x, axis, start, length: np.take(x, range(start, start + length), axis),
        [Call(X, 2, 1, 2), Call(X, 1, -2, 2)],
        bad=[(ValueError, "no 3 elements", Call(X, 2, 2, 3))],
    ),
    Entry(
        paddle.gather,
        gather,
        [Call(X, i64([2, 0, 2]), 1), Call(X, i64(1)), Call(reals(2, 3), 1, i64([[0], [2]]))],
        [Call(X, i64([]))],
        [
            (IndexError, "index 2 is out of range", Call(X, i64([2]))),
            (TypeError, "integers", Call(X, reals(1))),
        ],
    ),
    Entry(
        paddle.index_select,
        lambda x, index, axis=0: np.take(x, index, axis),
        [Call(X, np.array([3, -1, 0], np.int32), 2)],
        bad=[(ValueError, "index -3 is out of range", Call(X, i64([-3])))],
    ),
    Entry(
        paddle.take_along_axis,
        np.take_along_axis,
        [Call(reals(2, 3), i64([[2, 2], [0, -1]]), 1), Call(reals(2, 3), i64([[1]]), 0)],
        bad=[(IndexError, "out of range", Call(reals(2, 3), i64([[3]]), 1))],
    ),
    Entry(
        getitem,
        getitem,
        [Call(X, -1, None, slice(1, None), slice(None, None, -2)), Call(X, ..., 2)]
        + [Call(X, i64([1, 0, 1]), slice(None), i64([[3], [0]])), Call(X, slice(None), 0, [1, 1])],
        [
            Call(X, slice(5, 9)),
            Call(X, 1, True),
            Call(X, 1, False, 0),
            Call(X, ..., [True, False, True, True]),
        ],
        [
            (IndexError, "index 2 is out of range", Call(X, 2)),
            (IndexError, "more indices than axes", Call(X, 0, 0, 0, 0)),
            (ValueError, "float cannot be an index", Call(X, 1.0)),
            (IndexError, r"mask of shape \[3\] does not fit", Call(X, flags(3))),
        ],
    ),
]
