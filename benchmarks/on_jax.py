"""Runs a workload on JAX, compiled by XLA."""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
from jax import lax


def conv(x, w, b, stride, pad, groups=1, dilation=1):
    axes = x.ndim - 2
    options = {"rhs_dilation": [dilation] * axes, "feature_group_count": groups}
    out = lax.conv_general_dilated(x, w, [stride] * axes, [(pad, pad)] * axes, **options)
    return out + b.reshape(-1, *[1] * axes)


def conv2d_transpose(x, w, b, stride, pad):
    padding, flipped = [(w.shape[-1] - 1 - pad,) * 2] * 2, jnp.flip(w, (2, 3)).swapaxes(0, 1)
    return lax.conv_general_dilated(x, flipped, (1, 1), padding, [stride] * 2) + b[:, None, None]


def batch_norm(x, gain, shift):
    return (
        jax.nn.standardize(x, (0, 2, 3), epsilon=1e-5) * gain[:, None, None] + shift[:, None, None]
    )


def group_norm(x, groups, gain, shift):
    normal = jax.nn.standardize(x.reshape(len(x), groups, -1), epsilon=1e-5).reshape(x.shape)
    return normal * gain[:, None, None] + shift[:, None, None]


def lstm(x, w_input, w_hidden, b_input, b_hidden):
    def turn(state, gates):
        hidden, cell = state
        enter, keep, new, leave = jnp.split(gates + hidden @ w_hidden.T, 4, -1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(enter) * jnp.tanh(new)
        hidden = jax.nn.sigmoid(leave) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros((x.shape[1], w_hidden.shape[1]))
    return lax.scan(turn, (zeros, zeros), x @ w_input.T + b_input + b_hidden)[1]


def max_pool2d(x, size, stride, pad):
    padding = [(0, 0)] * 2 + [(pad, pad)] * 2
    return lax.reduce_window(
        x, -jnp.inf, lax.max, (1, 1, size, size), (1, 1, stride, stride), padding
    )


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


F = SimpleNamespace(
    arange=jnp.arange,
    attention=lambda q, k, v, mask=None: jax.nn.dot_product_attention(q, k, v, mask=mask),
    batch_norm=batch_norm,
    concat=jnp.concatenate,
    conv1d=conv,
    conv2d=conv,
    conv2d_transpose=conv2d_transpose,
    conv3d=conv,
    cross_entropy=cross_entropy,
    diagflat=jnp.diagflat,
    embedding=lambda ids, table: table[ids],
    gelu=lambda x: jax.nn.gelu(x, approximate=False),
    group_norm=group_norm,
    hardswish=jax.nn.hard_swish,
    i0=jnp.i0,
    layer_norm=lambda x, gain, shift: jax.nn.standardize(x, epsilon=1e-5) * gain + shift,
    linear=lambda x, w, b: x @ w + b,
    lstm=lstm,
    max_pool2d=max_pool2d,
    mean=jnp.mean,
    min=jnp.min,
    normalize=lambda x, axis: x / jnp.maximum(jnp.linalg.norm(x, axis=axis, keepdims=True), 1e-12),
    pairwise_distance=lambda x, y, p: jnp.linalg.norm(x - y + 1e-6, p, -1),
    relu=jax.nn.relu,
    relu6=jax.nn.relu6,
    sigmoid=jax.nn.sigmoid,
    silu=jax.nn.silu,
    softmax=jax.nn.softmax,
    tanh=jnp.tanh,
    transpose=jnp.transpose,
    upsample=lambda x: x.repeat(2, 2).repeat(2, 3),
)


def training(work, data, params):
    @functools.partial(jax.jit, donate_argnums=1)
    def adam(data, state):
        params, means, squares, t = state
        loss, grads = jax.value_and_grad(lambda p: work.function(F, *data, *p))(params)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, grads, strict=True)]
        squares = [0.999 * s + 0.001 * g * g for s, g in zip(squares, grads, strict=True)]
        params = [
            p - 1e-3 * m / (1 - 0.9**t) / (jnp.sqrt(s / (1 - 0.999**t)) + 1e-8)
            for p, m, s in zip(params, means, squares, strict=True)
        ]
        return loss, (params, means, squares, t + 1)

    state = (params, *([jnp.zeros_like(p) for p in params] for _ in range(2)), jnp.float32(1))

    def step():
        nonlocal state
        loss, state = jax.block_until_ready(adam(data, state))
        return [loss]

    return step


def started(work, inputs, weights):
    """A step that returns before its results are ready, unless it trains."""
    jax.config.update("jax_enable_x64", work.dtype == "float64")
    data, params = [jnp.array(x) for x in inputs], [jnp.array(w) for w in weights]
    if work.mode == "train":
        return training(work, data, params)

    @jax.jit
    def run(data, params):
        if work.mode == "forward":
            return [work.function(F, *data, *params)]
        out, pull_back = jax.vjp(lambda *xs: work.function(F, *xs, *params), *data)
        return [out, *pull_back(jnp.ones_like(out))]

    return lambda: run(data, params)


def compiled(work, inputs, weights):
    step = started(work, inputs, weights)
    return lambda: jax.block_until_ready(step())
