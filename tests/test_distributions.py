"""Distributions against SciPy's, and transforms against their own derivatives."""

import numpy as np
import pytest
from helpers import Built, assert_close, compiles
from scipy import special, stats

import oarlock as paddle
from oarlock import distribution as D

A, B, P = np.array([0.6, 2.5]), np.array([3.0, 4.5]), np.array([0.5, 0.8])
MATRIX = np.array([[2.0, 0.6], [0.6, 1.0]])


def t(x):
    return paddle.to_tensor(np.asarray(x, np.float64))


class Tilted(stats.rv_continuous):
    def _pdf(self, x, p):
        return p**x * (1 - p) ** (1 - x) / ((1 - p) * special.exprel(special.logit(p)))


# Each with its parameters, a value, and SciPy's form of it.
SCALARS = {
    "Normal": ((A, B), 0.7, stats.norm),
    "Uniform": ((A, B), 2.7, lambda a, b: stats.uniform(a, b - a)),
    "Laplace": ((A, B), 0.7, stats.laplace),
    "Cauchy": ((A, B), 0.7, stats.cauchy),
    "Gumbel": ((A, B), 0.7, stats.gumbel_r),
    "LogNormal": ((A, P), 0.7, lambda a, b: stats.lognorm(b, scale=np.exp(a))),
    "Exponential": ((A,), 0.7, lambda a: stats.expon(scale=1 / a)),
    "Gamma": ((A, B), 0.7, lambda a, b: stats.gamma(a, scale=1 / b)),
    "Chi2": ((A,), 0.7, stats.chi2),
    "StudentT": ((B, A, P), 0.7, stats.t),
    "Beta": ((A, B), 0.7, stats.beta),
    "ContinuousBernoulli": ((P,), 0.7, Tilted(a=0, b=1)),
    "Bernoulli": ((P,), 1.0, stats.bernoulli),
    "Geometric": ((P,), 2.0, lambda p: stats.geom(p, loc=-1)),
    "Poisson": ((A * A * 11,), 2.0, stats.poisson),
    "Binomial": ((np.array([3.0, 6]), P), 3.0, stats.binom),
}


def member(name):
    parameters, value, reference = SCALARS[name]
    return getattr(D, name)(*map(t, parameters)), value, reference(*parameters)


def log_density(reference, x):
    return reference.logpmf(x) if hasattr(reference.dist, "pmf") else reference.logpdf(x)


def interpreted(function):
    """The interpreter spares a compile for each formula."""
    return Built(function, []).interpret()


@pytest.mark.parametrize("name", SCALARS)
def test_formulas_agree_with_scipy(name):
    expected = []

    def formulas():
        p, x, reference = member(name)
        pairs = [(p.log_prob(t(x)), log_density(reference, x)), (p.entropy(), reference.entropy())]
        if name != "Cauchy":
            pairs += [(p.mean, reference.mean()), (p.variance, reference.var())]
        if hasattr(p, "cdf"):
            pairs.append((p.cdf(t(x)), reference.cdf(x)))
        if hasattr(p, "icdf"):
            pairs.append((p.icdf(t(0.3)), reference.ppf(0.3)))
        expected.extend(wanted for _, wanted in pairs)
        return [found for found, _ in pairs]

    for found, wanted in zip(interpreted(formulas), expected, strict=True):
        assert_close(found, wanted, 1e-9)  # SciPy integrates some of them


@pytest.mark.parametrize("name", sorted(SCALARS.keys() - {"Chi2", "Gumbel", "StudentT"}))
def test_a_divergence_is_the_mean_gap_of_the_log_densities(name):
    parameters, _, reference = SCALARS[name]
    first, second = ([x[k] for x in parameters] for k in (0, 1))
    second = [0.0, 5.0] if name == "Uniform" else second
    p, q, kind = reference(*first), reference(*second), getattr(D, name)
    (found,) = interpreted(lambda: D.kl_divergence(kind(*map(t, first)), kind(*map(t, second))))
    ends = {"lb": -300, "ub": 300} if name == "Laplace" else {}  # SciPy's densities underflow
    wanted = p.expect(lambda x: log_density(p, x) - log_density(q, x), **ends)
    assert found == pytest.approx(wanted * (first[0] if name == "Geometric" else 1), 1e-6)


@pytest.mark.parametrize("name", sorted(SCALARS.keys() - {"Chi2"}))  # that is a Gamma
def test_draws_follow_the_distribution(name):
    paddle.seed(0)
    parameters, _, reference = SCALARS[name]
    (drawn,) = interpreted(lambda: member(name)[0].sample([4000]))
    marks = np.quantile(drawn, [0.1, 0.5, 0.9], axis=0, method="lower")
    assert (drawn <= marks[:, None]).mean(1) == pytest.approx(
        reference(*parameters).cdf(marks), abs=0.03
    )


def test_vectors_agree_with_scipy():
    shares, counts = np.array([0.3, 0.7]), np.array([1.0, 4])

    def formulas():
        matrices = {
            "covariance_matrix": MATRIX,
            "precision_matrix": np.linalg.inv(MATRIX),
            "scale_tril": np.linalg.cholesky(MATRIX),
        }
        normals = [D.MultivariateNormal(t(A), **{key: t(x)}) for key, x in matrices.items()]
        members = [(D.Dirichlet(t(A)), shares), (D.Multinomial(5, t(shares * 2)), counts)]
        members += [(D.Independent(D.Normal(t(A), t(B)), 1), P), *((x, P) for x in normals)]
        found = [y for p, x in members for y in (p.log_prob(t(x)), p.entropy())]
        found.append(D.LKJCholesky(2, t(3)).log_prob(t([[1, 0], [0.6, 0.8]])))
        found.append(D.kl_divergence(D.Dirichlet(t(A)), D.Dirichlet(t(B))))
        found.append(-D.kl_divergence(D.Beta(*t(A).unbind()), D.Beta(*t(B).unbind())))
        return [*found, D.kl_divergence(normals[0], D.MultivariateNormal(t(B), t(MATRIX * 2)))]

    *found, dirichlet, beta, normal = interpreted(formulas)
    gaussians = [stats.multivariate_normal(A, x) for x in (np.diag(B * B), *[MATRIX] * 3)]
    wanted = [stats.dirichlet(A).logpdf(shares), stats.dirichlet(A).entropy()]
    wanted += [stats.multinomial(5, shares).logpmf(counts), stats.multinomial(5, shares).entropy()]
    wanted += [y for p in gaussians for y in (p.logpdf(P), p.entropy())]
    assert_close(np.array(found), np.array([*wanted, stats.beta(3, 3, -1, 2).logpdf(0.6)]))
    assert dirichlet == pytest.approx(-beta)
    assert normal == pytest.approx((A - B) @ np.linalg.solve(MATRIX, A - B) / 4 + np.log(2) - 0.5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: D.Dirichlet(t(A)),
        lambda: D.Multinomial(2, t(P)),
        lambda: D.MultivariateNormal(t(A), scale_tril=t(np.linalg.cholesky(MATRIX))),
    ],
)
def test_draws_of_vectors_have_their_moments(make):
    paddle.seed(0)
    drawn, mean, variance = interpreted(lambda: [(p := make()).sample([4000]), p.mean, p.variance])
    assert drawn.mean(0) == pytest.approx(mean, rel=0.1)
    assert drawn.var(0) == pytest.approx(variance, rel=0.1)


def test_the_gradient_of_a_gaussians_entropy_by_its_precision():
    def slope(precision):
        precision.stop_gradient = False
        entropy = D.MultivariateNormal(t(A), precision_matrix=precision).entropy()
        return paddle.static.gradients(entropy, precision)

    (found,) = Built(slope, [MATRIX]).interpret()
    assert_close((found + found.T) / 2, -np.linalg.inv(MATRIX) / 2)


def test_tiny_concentrations_give_shares_that_add_up():
    (drawn,) = interpreted(lambda: D.Dirichlet(t([1e-4, 1e-4])).sample([50]))
    assert_close(drawn.sum(1), np.ones(50))


@pytest.mark.parametrize("method", ["onion", "cvine"])
def test_each_correlation_of_lkj_has_the_same_beta_distribution(method):
    paddle.seed(0)
    (factors,) = interpreted(lambda: D.LKJCholesky(3, t(1.5), method).sample([1000]))
    matrices = factors @ factors.swapaxes(1, 2)
    assert_close(matrices.diagonal(0, 1, 2), np.ones((1000, 3)))
    for row, column in [(1, 0), (2, 0), (2, 1)]:
        assert stats.kstest(matrices[:, row, column], stats.beta(2, 2, -1, 2).cdf).pvalue > 1e-3


def test_the_parts_of_a_complex_normal_share_its_variance():
    paddle.seed(0)

    def results():
        p = D.Normal(np.array([1 + 2j]), t([2]))
        return p.sample([4000]), p.log_prob(paddle.to_tensor(np.array([3j]))), p.entropy()

    (drawn, density, entropy), part = interpreted(results), stats.norm(0, np.sqrt(2))
    assert [drawn.mean(), drawn.real.var(), drawn.imag.var()] == pytest.approx([1 + 2j, 2, 2], 0.1)
    assert [*density, *entropy] == pytest.approx([2 * part.logpdf(1), 2 * part.entropy()])


def test_categorical_keeps_paddles_two_readings_of_its_logits():
    paddle.seed(0)

    def results():
        p, masked = D.Categorical(t([[1, 3], [2, 2]])), D.Categorical(t([[0, -np.inf], [1, 3]]))
        chosen = p.probs(paddle.to_tensor([[1], [0]]))
        return chosen, p.sample([2000]), masked.entropy(), masked.kl_divergence(p)

    chosen, drawn, entropy, divergence = interpreted(results)
    softmax = 1 / (1 + np.exp([2, -2]))
    assert chosen.tolist() == [[0.75], [0.5]]
    assert drawn.mean(0) == pytest.approx([softmax[1], 0.5], abs=0.03)
    assert_close(entropy, np.array([0, stats.entropy(softmax)]))
    assert_close(divergence[0], -np.log(softmax[:1]))


def test_a_formula_is_one_call_and_follows_trained_parameters():
    loc, x = paddle.to_tensor([1.0, 2], stop_gradient=False), paddle.to_tensor([[3.0, 3]] * 3)
    p = D.Normal(loc, paddle.to_tensor([2.0]))
    with compiles() as count:
        p.log_prob(x)
    assert count() <= 1
    for expected in ([1.5, 0.75], [0, 0]):
        assert paddle.grad(p.log_prob(x), loc)[0].tolist() == expected
        loc.set_value(np.full(2, 3, np.float32))


def test_a_program_draws_for_a_batch_of_any_size():
    def draws(x):
        members = D.Normal(x, 1.0), D.Categorical(x), D.Multinomial(3, x)
        return [p.sample([4]) for p in members]

    found = Built(draws, [np.ones((5, 2), np.float32)], symbolic=True).interpret()
    assert [x.shape for x in found] == [(4, 5, 2), (4, 5), (4, 5, 2)]
    assert (found[2].sum(-1) == 3).all()


def test_a_family_of_ones_own_gets_entropy_and_divergence_and_may_register_a_rule():
    class Waiting(D.ExponentialFamily):
        _mean_carrier_measure, _natural_parameters = 0, ()

        def __init__(self, rate):
            super().__init__()
            self._natural_parameters = (t(-rate),)

        def _log_normalizer(self, x):
            return -(-x).log()

    found = interpreted(lambda: [Waiting(2).entropy(), D.kl_divergence(Waiting(2), Waiting(6))])
    assert found == pytest.approx([1 - np.log(2), 2 - np.log(3)])
    D.register_kl(Waiting, D.Distribution)(lambda p, q: "own")
    assert D.kl_divergence(Waiting(2), D.Distribution()) == "own"


TRANSFORMS = {
    "affine": lambda: D.IndependentTransform(D.AffineTransform(t(1), t(-2)), 1),
    "power": lambda: D.PowerTransform(t(A)),
    "stack": lambda: D.StackTransform([D.ExpTransform(), D.AffineTransform(t(1), t(3))], -1),
    "stick": lambda: D.SigmoidTransform()(D.StickBreakingTransform()),
    "reshape": lambda: D.ChainTransform([D.ReshapeTransform([2], [2, 1]), D.TanhTransform()]),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_inverts_and_knows_its_determinant(name):
    def results():
        f, x = TRANSFORMS[name](), t(P)
        y, nearby = f(x), f(t(P + 1e-7 * np.eye(2)))
        assert (f.forward_shape([2]), f.inverse_shape(y.shape)) == (tuple(y.shape), (2,))
        density = f(D.Normal(t([0, 0]), 1.0)).log_prob(y)
        return y, nearby, f.inverse(y), f.inverse_log_det_jacobian(y), density

    y, nearby, back, shrink, density = interpreted(results)
    _, stretch = np.linalg.slogdet((nearby - y).reshape(2, -1)[:, :2] / 1e-7)
    assert_close(back, P)
    assert shrink.sum() == pytest.approx(-stretch, 1e-5)
    assert density.sum() == pytest.approx(stats.norm.logpdf(P).sum() - stretch, 1e-5)


def test_transforms_that_are_not_injective():
    f, g = D.AbsTransform(), D.SoftmaxTransform()

    def results():
        x = t([-1, 2])
        return *f.inverse(f(x)), g.inverse(g(x)), g._codomain.constraint(g(x))

    below, above, logits, are_shares = interpreted(results)
    assert [below.tolist(), above.tolist(), are_shares] == [[-1, -2], [1, 2], True]
    assert np.diff(logits) == pytest.approx([3])
    with pytest.raises(NotImplementedError, match="not injective"):
        g.forward_log_det_jacobian(t([-1, 2]))


@pytest.mark.parametrize(
    ("kind", "message", "call"),
    [
        (TypeError, "must be real", lambda: D.Normal("0", 1)),
        (TypeError, "must be real", lambda: D.Laplace(paddle.to_tensor(1j), 1)),
        (TypeError, "value must be a Tensor", lambda: D.Normal(0, 1).log_prob([1])),
        (TypeError, "other must be a Normal", lambda: D.Normal(0, 1).kl_divergence(1)),
        (TypeError, "shape must be a list", lambda: D.Normal(0, 1).sample(3)),
        (ValueError, "cannot broadcast", lambda: D.Normal(A, B).log_prob(t([1, 2, 3]))),
        (ValueError, "at least one axis", lambda: D.Dirichlet(t(1))),
        (ValueError, "df must be positive", lambda: D.Chi2(-A)),
        (ValueError, "exactly one of", lambda: D.MultivariateNormal(t(A))),
        (ValueError, "must end in", lambda: D.ReshapeTransform([3], [3, 1])(t(A))),
        (NotImplementedError, "no rule", lambda: D.kl_divergence(D.Normal(0, 1), D.Poisson(1))),
    ],
)
def test_errors_name_the_line(kind, message, call):
    with pytest.raises(kind, match=rf"test_distributions\.py:\d+: .*{message}"):
        call()
