"""Attention to a part of the keys."""

from itertools import pairwise

import numpy as np

import oarlock.nn.functional as F
from oarlock.nn.functional.flash_attention import flash_attention, flash_attn_unpadded
from operators.losses import entry
from operators.networks import attention_weights, for_heads
from operators.spec import Call, i64, others, positives, reals

ROOT = 2**-0.5


def attended(query, key, value, seen=None, causal=False):
    weights = attention_weights(query, key, seen, causal)
    return np.einsum("bhqk,bkhf->bqhf", weights, for_heads(value, query.shape[2]))


def by_rows(query, key, value, bounds, causal):
    row = np.arange(query.shape[1])[:, None]
    first, second = bounds[:, :, None, :, 0], bounds[:, :, None, :, 1]
    hidden = (row >= first) & (row < second) if causal else (row >= first) | (row < second)
    return attended(query, key, value, ~hidden, causal)


def each_sequence(query, key, value, bounds):
    parts = ([x[None, a:b] for x in (query, key, value)] for a, b in pairwise(bounds))
    return np.concatenate([attended(*part, causal=True)[0] for part in parts])


def padded(qkv, bounds):
    """Two sequences, of 3 and 2 rows."""
    return np.pad(each_sequence(*qkv[:5].swapaxes(0, 1), bounds), [(0, 1), (0, 0), (0, 0)])


def by_pattern(query, key, value, offsets, columns):
    seen = np.zeros((3, 3), bool)
    seen[np.repeat(range(3), np.diff(offsets[0, 0])), columns[0, 0]] = True
    return attended(*(x.swapaxes(1, 2) for x in (query, key, value)), seen).swapaxes(1, 2)


def three(*shape):
    return reals(*shape), others(*shape), positives(*shape)


ENTRIES = [
    entry(
        lambda q, k, v: flash_attention(q, k, v, causal=True)[0],
        lambda q, k, v: attended(q, k, v, np.tri(2, 3, 1, bool)),  # the last of each are level
        edges=[Call(reals(1, 2, 1, 2), *three(1, 3, 1, 2)[1:])],
        name="masked_weights",
    ),
    entry(
        F.flashmask_attention,
        by_rows,
        Call(*three(1, 3, 2, 2), i64([[[[1, 2], [2, 3], [3, 3]]]]), causal=True),
        edges=[Call(*three(1, 3, 2, 2), i64([[[[2, 0], [3, 1], [3, 2]]]]), causal=False)],
        name="masked_weights",
    ),
    entry(
        lambda qkv, at: F.flash_attn_varlen_qkvpacked(qkv, at, at, 3, 3, ROOT, causal=True)[0],
        padded,
        edges=[Call(reals(6, 3, 1, 2), i64([0, 3, 5]))],
        bad=[(ValueError, "4 is no length up to 3", Call(reals(6, 3, 1, 2), i64([0, 4, 5])))],
        name="unpacked",
    ),
    entry(
        lambda q, k, v, at: flash_attn_unpadded(q, k, v, at, at, 3, 3, ROOT, causal=True)[0],
        each_sequence,
        Call(*three(5, 1, 2), i64([0, 2, 5])),
        name="packed",
    ),
    entry(
        F.sparse_attention,
        by_pattern,
        Call(*three(1, 1, 3, 2), i64([[[0, 2, 3, 5]]]), i64([[[0, 2, 1, 0, 1]]])),
    ),
]
