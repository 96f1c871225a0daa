"""Recurrent networks, and losses of sequences."""

import itertools

import numpy as np
from scipy.special import expit, log_softmax

import oarlock.nn.functional as F
from oarlock._ops import recurrent
from operators.losses import entry, reduced
from operators.spec import Call, Entry, i64, others, reals, uniform


def cell(x, states, weights, mode):
    w_in, w_state, b_in, b_state, *projection = weights
    h, c = [*states, None][:2] if states else [np.zeros((len(x), w_state.shape[1])), 0]
    given, fed = x @ w_in.T + b_in, h @ w_state.T + b_state
    if mode == "LSTM":
        i, f, g, o = np.split(given + fed, 4, 1)
        c = expit(f) * c + expit(i) * np.tanh(g)
        h = expit(o) * np.tanh(c)
        return [h @ projection[0] if projection else h, c]
    if mode == "GRU":
        r, z, _ = np.split(expit(given + fed), 3, 1)
        return [z * h + (1 - z) * np.tanh(np.split(given, 3, 1)[2] + r * np.split(fed, 3, 1)[2])]
    return [np.tanh(given + fed) if mode == "RNN_TANH" else np.maximum(given + fed, 0)]


def rnn(x, states, weights, lengths, mode, backwards, time_major, blank):
    """Each sequence on its own. The padding is blank."""
    x = x.swapaxes(0, 1) if time_major else x
    share, runs = len(weights) // len(backwards), []
    for k, reverse in enumerate(backwards):
        own = weights[k * share : (k + 1) * share]
        outputs, lasts = np.zeros((*x.shape[:2], own[1].shape[1])), []
        for n in range(len(x)):
            now = [state[k, [n]] for state in states]
            for t in range(x.shape[1] if lengths is None else lengths[n])[:: -1 if reverse else 1]:
                now = cell(x[[n], t], now, own, mode)
                outputs[n, t] = now[0][0]
            lasts.append(now)
        runs.append([outputs, *map(np.concatenate, zip(*lasts, strict=True))])
    outputs, *lasts = zip(*runs, strict=True)
    outputs = np.concatenate(outputs, 2)
    return [outputs.swapaxes(0, 1) if time_major else outputs, *map(np.stack, lasts)]


def weights(gates, width=2, bound=0.8):
    """For inputs of size 3 and a hidden size of 2."""
    shapes = [(2 * gates, 3), (2 * gates, width), (2 * gates,), (2 * gates,)]
    shapes += [(2, width)] * (width != 2)
    return [uniform(-bound, bound + k / 9, *shape) for k, shape in enumerate(shapes)]


def ctc(x, labels, steps, lengths, reduction):
    """By a sum over every path."""

    def of_sequence(k):
        logs, total = log_softmax(x[: steps[k], k], -1), 0
        for path in itertools.product(range(x.shape[2]), repeat=steps[k]):
            if [c for c, _ in itertools.groupby(path) if c] == list(labels[k, : lengths[k]]):
                total += np.exp(logs[np.arange(steps[k]), path].sum())
        return -np.log(total)

    losses = np.array(list(map(of_sequence, range(len(labels)))), np.float64)
    return reduced(losses / lengths if reduction == "mean" else losses, reduction)


def transducer(logs, labels, steps, lengths, fastemit_lambda):
    def chance(k, t, u):
        """Of the rest of the path, from that step and place."""
        if t == steps[k]:
            return float(u == lengths[k])
        emit = np.exp(logs[k, t, u, labels[k, u]]) * chance(k, t, u + 1) if u < lengths[k] else 0
        return emit + np.exp(logs[k, t, u, 0]) * chance(k, t + 1, u)

    return -np.log([chance(k, 0, 0) for k in range(len(logs))]).mean()


ENTRIES = [
    entry(
        F.rnnt_loss,
        transducer,
        Call(reals(2, 3, 3, 3), i64([[1, 2], [2, 9]]), i64([3, 2]), i64([2, 1]), fastemit_lambda=0),
    ),
    entry(
        F.ctc_loss,
        ctc,
        Call(reals(4, 2, 3), i64([[1, 1], [2, 9]]), i64([4, 3]), i64([2, 1]), reduction="mean"),
    ),
    Entry(
        F.gather_tree,
        lambda ids, parents: np.array([[[2, 2]], [[4, 3]], [[5, 6]]]),
        [Call(i64([[[1, 2]], [[3, 4]], [[5, 6]]]), i64([[[0, 0]], [[1, 1]], [[1, 0]]]))],
        bad=[(ValueError, "index 1 is out of range", Call(i64([[[0]]]), i64([[[1]]])))],
        brief=True,
    ),
    Entry(
        recurrent.rnn_cell,
        cell,
        [
            Call(reals(2, 3), [others(2, 2)], weights(3), "GRU"),
            Call(reals(2, 3), [others(2, 1), reals(2, 2)], weights(4, 1), "LSTM"),
            Call(reals(2, 3), [], weights(1), "RNN_RELU"),
        ],
        brief=True,
    ),
    Entry(
        recurrent.rnn,
        rnn,
        [
            Call(
                reals(2, 3, 3), [others(2, 2, 2)], weights(1) + weights(1, bound=0.5), i64([3, 2]),
                "RNN_TANH", [False, True], False, True,
            )
        ],
        bad=[
            (
                ValueError,
                "length 4 is out of range for 3 steps",
                Call(reals(3, 1, 3), [], weights(1), i64([4]), "RNN_TANH", [False], True, True),
            )
        ],
        brief=True,
    ),
]  # fmt: skip
