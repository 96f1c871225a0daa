"""Functions that read or write at tensors of indices."""

import numpy as np

import oarlock as paddle
from operators.spec import Call, Entry, flags, i64, others, reals

X = reals(3, 4)
ROWS, COORDINATES = i64([2, -3, 2]), [[1, 3], [0, -1], [1, 3]]
PLACES = i64([[0, 3], [1, 1], [-2, 0]])


def setitem(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def added(x, index, value):
    x = x.copy()
    np.add.at(x, index, value)
    return x


def scatter(x, index, updates, overwrite=True):
    return setitem(x, index, updates) if overwrite else added(setitem(x, index, 0), index, updates)


def put_along_axis(x, indices, values, axis, reduce="assign", include_self=True, broadcast=True):
    combine = {"assign": lambda all: all[-1], "add": sum, "mul": np.prod, "mean": np.mean}
    combine |= {"amax": max, "amin": min}
    arrivals, result = {}, x.copy()
    for at, index in np.ndenumerate(indices):
        place = (*at[:axis], index % x.shape[axis], *at[axis + 1 :])
        arrivals.setdefault(place, [x[place]] * include_self).append(values[at])
    for place, parts in arrivals.items():
        result[place] = combine[reduce](parts)
    return result


def beyond(kind, call):
    return [(kind, "index 3 is out of range for an axis of size 3", call)]


def brief(function, reference, *samples, bad=()):
    return Entry(function, reference, samples, bad=bad, brief=True)


def with_coordinates(function):
    """Their number has to be known, so they are a constant."""

    def call(*args):
        return function(*(paddle.to_tensor(x) if type(x) is list else x for x in args))

    call.__name__ = function.__name__
    return call


def columns(coordinates):
    return tuple(np.transpose(coordinates))


ENTRIES = [
    Entry(
        paddle.static.setitem,
        setitem,
        [Call(X, (slice(None, None, -2), ROWS), others(3))],
        [Call(X, (None, 1, ...), 7), Call(X, flags(3), others(flags(3).sum(), 1))],
        beyond(IndexError, Call(X, i64([3]), 0))
        + [(ValueError, r"picks \d places, but there are 5", Call(X, flags(3), reals(5, 1)))],
    ),
    brief(paddle.index_put, lambda *x: added(*x[:3]), Call(X, (ROWS,), others(4), True)),
    brief(
        paddle.slice_scatter,
        lambda x, value, axes, *bounds: setitem(x, (..., slice(*(b for (b,) in bounds))), value),
        Call(X, others(2), [1], [0], [4], [2]),
    ),
    brief(
        paddle.select_scatter,
        lambda x, values, axis, index: setitem(x, index, values),
        Call(X, others(4), 0, -1),
    ),
    brief(
        with_coordinates(paddle.gather_nd),
        lambda x, index: x[columns(index)],
        Call(X, COORDINATES),
        bad=beyond(ValueError, Call(X, i64([[3]]))),
    ),
    brief(paddle.index_sample, lambda *x: np.take_along_axis(*x, 1), Call(X, abs(PLACES))),
    brief(paddle.take, lambda x, k, mode: x.take(k, mode=mode), Call(X, PLACES * 7, "wrap")),
    brief(
        paddle.multiplex,
        lambda inputs, index: np.choose(index[:, None], inputs),
        Call([X, others(3, 4)], i64([1, 0, 1])),
    ),
    brief(paddle.scatter, scatter, Call(X, ROWS, others(3, 4)), Call(X, ROWS, others(3, 4), False)),
    brief(
        with_coordinates(paddle.scatter_nd_add),
        lambda x, index, updates: added(x, columns(index), updates),
        Call(X, COORDINATES, others(3)),
    ),
    brief(
        with_coordinates(paddle.scatter_nd),
        lambda index, updates, shape: added(np.zeros(shape), columns(index), updates),
        Call(COORDINATES, others(3), (2, 4)),
    ),
    brief(
        paddle.index_add,
        lambda x, index, axis, value, alpha: added(x, (..., index), value * alpha),
        Call(X, ROWS, 1, others(3, 3), 2),
    ),
    brief(paddle.index_fill, lambda x, k, axis, value: setitem(x, k, value), Call(X, ROWS, 0, 5)),
    brief(
        paddle.put_along_axis,
        put_along_axis,
        Call(X, PLACES, others(3, 2), 1, "mean", False),
        Call(X, PLACES[:2], others(3, 3), 1, "amax", broadcast=False),
        bad=[(ValueError, "reduce must be", Call(X, PLACES, 0, 1, "or"))],
    ),
    brief(
        paddle.masked_scatter,
        lambda x, mask, value: setitem(x, mask, value[: mask.sum()]),
        Call(X, flags(3, 4), others(12)),
    ),
]
