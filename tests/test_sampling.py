"""Draws whose parameters are tensors, and the generator's state."""

import numpy as np
import pytest
from scipy import stats

import oarlock as paddle


@pytest.mark.parametrize(
    ("draw", "family", "parameters"),
    [
        (paddle.poisson, "poisson", [0.3, 9.9, 10, 700]),
        (paddle.standard_gamma, "gamma", [0.2, 1, 30]),
    ],
)
def test_rejection_methods_have_their_distributions(draw, family, parameters):
    paddle.seed(3)
    rows = draw(paddle.to_tensor(np.repeat([parameters], 20_000, 0).T)).numpy()
    for row, parameter in zip(rows, parameters, strict=True):
        law = getattr(stats, family)(parameter)
        points = law.ppf(np.linspace(0.02, 0.98, 15))
        np.testing.assert_allclose((row[:, None] <= points).mean(0), law.cdf(points), atol=0.012)


def test_binomial_has_its_distribution():
    paddle.seed(3)
    laws = [(3, 0.5), (19, 0.5), (20, 0.5), (10**6, 2e-6), (500, 0.93), (7, 1), (7, 0), (0, 0.4)]
    counts, chances = (paddle.to_tensor(np.repeat([x], 20_000, 0).T) for x in np.array(laws).T)
    rows = paddle.binomial(counts, chances).numpy()
    assert rows.dtype == np.int64
    for row, parameters in zip(rows, laws, strict=True):
        law = stats.binom(*parameters)
        points = law.ppf(np.linspace(0.02, 0.98, 15))
        np.testing.assert_allclose((row[:, None] <= points).mean(0), law.cdf(points), atol=0.012)


def test_a_restored_state_repeats_the_numbers():
    state = paddle.get_rng_state()
    first = paddle.randperm(20).tolist()
    assert sorted(first) == list(range(20)) and paddle.randperm(20).tolist() != first
    paddle.set_rng_state(state)
    assert paddle.randperm(20).tolist() == first
    with pytest.raises(ValueError, match="get_rng_state"):
        paddle.set_rng_state([])
