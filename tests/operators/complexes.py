"""Functions of complex numbers. The table sees their parts, along a last axis."""

import numpy as np

import oarlock as paddle
from operators.spec import Call, Entry, others, positives, reals


def _pairs(z):
    return np.stack([z.real, z.imag], -1) if np.iscomplexobj(z) else z


def in_pairs(function, reference, samples, takes_pairs=True, edges=()):
    """A brief entry, whose first argument and whose complex results are pairs."""

    def ours(x, *args, **keywords):
        y = function(paddle.as_complex(x) if takes_pairs else x, *args, **keywords)
        return paddle.as_real(y) if y.is_complex() else y

    def theirs(x, *args, **keywords):
        return _pairs(reference(x @ [1, 1j] if takes_pairs else x, *args, **keywords))

    return Entry(ours, theirs, samples, edges, name=function.__name__, brief=True)


PAIRS = [Call(reals(3, 2))]

ENTRIES = [
    in_pairs(paddle.real, np.real, PAIRS),
    in_pairs(paddle.imag, np.imag, PAIRS),
    in_pairs(paddle.conj, np.conj, PAIRS),
    in_pairs(paddle.angle, np.angle, PAIRS),
    in_pairs(paddle.sgn, lambda z: z / abs(z), PAIRS),
    in_pairs(paddle.isreal, np.isreal, [Call(np.eye(2))]),
    in_pairs(paddle.as_real, _pairs, PAIRS),
    in_pairs(paddle.as_complex, lambda x: x @ [1, 1j], PAIRS, takes_pairs=False),
    in_pairs(
        paddle.complex, lambda x, y: x + 1j * y, [Call(reals(3), others())], takes_pairs=False
    ),
    in_pairs(
        paddle.polar,
        lambda size, turn: size * np.exp(1j * turn),
        [Call(positives(3), reals())],
        takes_pairs=False,
    ),
]
