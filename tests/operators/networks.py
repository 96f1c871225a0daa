"""Embeddings, bilinear forms and attention."""

import numpy as np
from scipy.special import softmax

import oarlock.nn.functional as F
from oarlock._ops import attention, embedding
from operators.spec import Call, Entry, flags, i64, others, reals


def lookup(x, weight, padding_idx=None):
    return (
        weight[x]
        if padding_idx is None
        else weight[x] * (x != padding_idx % len(weight))[..., None]
    )


def for_heads(x, heads):
    return np.repeat(x, heads // x.shape[2], 2)


def attention_weights(query, key, mask=None, is_causal=False):
    scores = np.einsum("bqhf,bkhf->bhqk", query, for_heads(key, query.shape[2]))
    scores = scores / np.sqrt(query.shape[-1])
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    return softmax(
        np.where(np.tri(*scores.shape[2:]), scores, -np.inf) if is_causal else scores, -1
    )


ENTRIES = [
    Entry(
        embedding._embedding,
        lookup,
        [Call(i64([[0, 3], [1, 1]]), reals(4, 3), -1)],
        [Call(np.zeros(0, np.int32), reals(4, 3))],
        [(ValueError, "index 4 is out of range for a table of 4", Call(i64([4]), reals(4, 3)))],
    ),
    Entry(
        F.bilinear,
        lambda a, b, weight, bias: np.einsum("ni,kij,nj->nk", a, weight, b) + bias,
        [Call(reals(2, 3), others(2, 2), reals(4, 3, 2), reals(1, 4))],
        brief=True,
    ),
    Entry(
        attention.attention_weights,
        attention_weights,
        [
            Call(reals(1, 3, 4, 2), others(1, 3, 2, 2), is_causal=True),
            Call(reals(2, 2, 2, 2), others(2, 3, 2, 2), reals(2, 3)),
        ],
        [Call(reals(1, 2, 2, 2), others(1, 5, 2, 2), flags(5))],
        brief=True,
    ),
    Entry(
        attention._attention,
        lambda q, k, v: np.einsum("bhqk,bkhf->bqhf", attention_weights(q, k), v),
        [Call(reals(1, 3, 2, 2), others(1, 2, 2, 2), reals(1, 2, 2, 3))],
        brief=True,
    ),
    Entry(
        attention.attend,
        lambda w, value: np.einsum("bhqk,bkhf->bqhf", w, for_heads(value, w.shape[1])),
        [Call(reals(2, 2, 3, 2), others(2, 2, 1, 3))],
        brief=True,
    ),
]
