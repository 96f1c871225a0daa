"""Runs a workload on JAX, compiled by XLA."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp

F = SimpleNamespace(
    diagflat=jnp.diagflat,
    gelu=lambda x: jax.nn.gelu(x, approximate=False),
    i0=jnp.i0,
    layer_norm=lambda x, gain, shift: jax.nn.standardize(x, epsilon=1e-5) * gain + shift,
    linear=lambda x, w, b: x @ w + b,
    mean=jnp.mean,
    min=jnp.min,
    normalize=lambda x, axis: x / jnp.maximum(jnp.linalg.norm(x, axis=axis, keepdims=True), 1e-12),
    pairwise_distance=lambda x, y, p: jnp.linalg.norm(x - y + 1e-6, p, -1),
    softmax=jax.nn.softmax,
    tanh=jnp.tanh,
    transpose=jnp.transpose,
)


def started(work, inputs, weights):
    """A step that returns before its results are ready."""
    jax.config.update("jax_enable_x64", work.dtype == "float64")
    data, params = [jnp.array(x) for x in inputs], [jnp.array(w) for w in weights]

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
