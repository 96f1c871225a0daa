"""Every distribution: its formulas, their gradients, and the shapes and types of its draws."""

import numpy as np

from against_paddle.cases import case, gradients, paddle, tensor

D = paddle.distribution


def real(*shape):
    return lambda rng: rng.normal(size=shape)


def between(low, high, *shape):
    return lambda rng: rng.uniform(low, high, shape)


def positive(*shape):
    return between(0.5, 3, *shape)


def fraction(*shape):
    return between(0.05, 0.95, *shape)


def whole(low, high, *shape):
    return lambda rng: rng.integers(low, high, shape).astype(float)


def shares(*shape):
    return lambda rng: rng.dirichlet([3] * shape[-1], shape[:-1])


def definite(*batch):
    def make(rng):
        root = rng.normal(size=(*batch, 3, 5))
        return root @ root.swapaxes(-1, -2) / 5

    return make


def factor(*batch):
    return lambda rng: np.linalg.cholesky(definite(*batch)(rng))


def correlation_factor(*batch):
    return lambda rng: (x := factor(*batch)(rng)) / np.linalg.norm(x, axis=-1, keepdims=True)


def narrowed(result, inputs, rng):
    """Computed in float64, but compared as float32, in which Paddle has some of its constants."""
    # Where a slope is 0, both have float64's rounding noise.
    slopes = [np.where(abs(x) < 1e-13, 0, x) for x in gradients(result, inputs, rng)]
    return {
        "value": result.numpy().astype("float32"),
        "dtype": result.numpy().dtype.name,
        "gradients": [x.astype("float32") for x in slopes],
    }


def reaching(result, *members):
    """Paddle crashes if a gradient reaches only some of the parameters that it has broadcast."""
    names = "df", "loc", "scale", "total_count", "probs"
    for own in (getattr(p, name, None) for p in members for name in names):
        if isinstance(own, paddle.Tensor):
            result = result + 0 * own.sum()
    return result


def family(name, parameters, value, methods, make=None, constant=()):
    """Checks the gradients with respect to the parameters whose positions are not `constant`."""
    make, discrete = make or getattr(D, name), name in ("Bernoulli", "Binomial", "Multinomial")

    def member(rng, dtype="float64"):
        given = [tensor(x(rng), dtype) for x in parameters]
        return make(*given), [x for k, x in enumerate(given) if k not in constant]

    def check(method):
        def run(rng):
            (p, inputs), (q, others) = member(rng), member(rng)
            if method == "shapes":
                return list(p.batch_shape), list(p.event_shape)
            if method in ("sample", "rsample"):
                draws = [getattr(p, method)(shape) for shape in ([], [4, 2])]
                return [(list(x.shape), x.numpy().dtype.name, x.stop_gradient) for x in draws]
            if method == "kl":
                return narrowed(reaching(D.kl_divergence(p, q), p, q), inputs + others, rng)
            found = getattr(p, method)
            if method == "entropy":
                found = found()
            elif callable(found):
                x = tensor((fraction(4, 2, 3) if method == "icdf" else value)(rng), "float64")
                found, inputs = found(x), inputs if x.stop_gradient or discrete else [*inputs, x]
            return narrowed(reaching(found, p), inputs, rng)

        case(f"{name}.{method}")(run)

    for method in methods.split():
        check(method)


USUAL = "shapes mean variance sample log_prob prob entropy"
PAIR = [real(2, 3), positive(3)]

family("Normal", PAIR, real(4, 2, 3), f"{USUAL} rsample probs kl")
family("LogNormal", PAIR, positive(4, 2, 3), f"{USUAL} rsample probs kl")
family("Laplace", PAIR, real(4, 2, 3), f"{USUAL} rsample stddev cdf icdf kl")
family("Gumbel", PAIR, real(4, 2, 3), f"{USUAL} rsample stddev cdf")
family("Cauchy", PAIR, real(4, 2, 3), "shapes sample rsample log_prob prob entropy cdf kl")
family(
    "Uniform",
    [between(-2, -1, 2, 3), between(1, 2, 3)],
    between(-1, 1, 4, 2, 3),
    "shapes sample log_prob prob probs entropy",
)
family("Exponential", [positive(2, 3)], positive(4, 2, 3), f"{USUAL} rsample cdf icdf kl")
family("Gamma", [positive(2, 3), positive(3)], positive(4, 2, 3), f"{USUAL} rsample kl")
family("Chi2", [positive(2, 3)], positive(4, 2, 3), f"{USUAL} kl")
family("StudentT", [between(2.5, 9, 2, 3), *PAIR], real(4, 2, 3), USUAL.replace("variance", ""))
family("Beta", [positive(2, 3), positive(3)], fraction(4, 2, 3), f"{USUAL} kl")
family("Dirichlet", [positive(2, 3)], shares(4, 2, 3), f"{USUAL} kl")
family("ContinuousBernoulli", [fraction(2, 3)], fraction(4, 2, 3), f"{USUAL} rsample cdf icdf kl")
family("Bernoulli", [fraction(2, 3)], None, "shapes mean variance sample rsample logits kl")
# Paddle crashes on these gradients.
family("Bernoulli", [fraction(2, 3)], whole(0, 2, 4, 2, 3), "log_prob prob cdf", constant=[0])
family(
    "Geometric",
    [fraction(2, 3)],
    whole(0, 6, 4, 2, 3),
    "shapes mean sample rsample pmf log_pmf cdf entropy kl",
)
# Paddle's gradients of these are 0.
family("StudentT", [between(2.5, 9, 2, 3), *PAIR], None, "variance", constant=[0])
family("Bernoulli", [fraction(2, 3)], None, "entropy", constant=[0])
family("Geometric", [fraction(2, 3)], None, "variance stddev", constant=[0])
family("Poisson", [positive(2, 3)], whole(0, 6, 4, 2, 3), f"{USUAL} kl")
family("Poisson", [between(40, 90, 2, 3)], whole(40, 90, 2, 3), "log_prob entropy")
family("Binomial", [whole(5, 9, 3), fraction(2, 3)], whole(0, 6, 4, 2, 3), USUAL, constant=[0])
family("Binomial", [whole(7, 8, 2, 3), fraction(2, 3)], None, "entropy kl", constant=[0])
family(
    "Multinomial",
    [positive(2, 3)],
    lambda rng: rng.multinomial(5, [0.3, 0.3, 0.4], (4, 2)).astype(float),
    USUAL,
    lambda probs: D.Multinomial(5, probs),
)
for logits, classes in [((4,), (2, 3)), ((2, 4), (3,)), ((2, 4), (2, 1))]:
    family(
        "Categorical",
        [positive(*logits)],
        lambda rng, shape=classes: rng.integers(0, 4, shape),
        "sample probs log_prob entropy kl",
    )
for keyword, matrix in [
    ("covariance_matrix", definite()),
    ("precision_matrix", definite(2)),
    ("scale_tril", factor(2)),
]:
    family(
        "MultivariateNormal",
        [real(2, 3), matrix],
        real(4, 2, 3),
        f"{USUAL} rsample kl",
        lambda loc, x, key=keyword: D.MultivariateNormal(
            loc, **{key: x.tril() if key == "scale_tril" else (x + x.matrix_transpose()) / 2}
        ),
        constant=[1] if keyword == "precision_matrix" else [],  # Paddle's gradient is wrong
    )
for method in ("onion", "cvine"):
    family(
        "LKJCholesky",
        [positive()],
        correlation_factor(2),
        "shapes sample log_prob",
        lambda x, method=method: D.LKJCholesky(3, x, method),
    )
family("Independent", PAIR, real(4, 2, 3), USUAL, lambda *x: D.Independent(D.Normal(*x), 1))
family(
    "TransformedDistribution",
    [*PAIR, real(3), positive(3)],
    between(-0.9, 0.9, 4, 2, 3),
    "shapes sample rsample log_prob prob",
    lambda a, b, c, d: D.TransformedDistribution(
        D.Normal(a, b), [D.AffineTransform(c, d), D.TanhTransform()]
    ),
)
family(
    "TransformedDistribution",
    PAIR,
    shares(5, 2, 4),
    "shapes sample log_prob",
    lambda *x: D.StickBreakingTransform()(D.Normal(*x)),
)


def from_numbers(name, *parameters, value=0.5):
    @case(f"{name}.numbers")
    def run(rng):
        p = getattr(D, name)(*parameters)
        draws = [p.sample(shape).numpy() for shape in ([], [2])]
        density = p.log_prob(paddle.to_tensor(value))
        return list(p.batch_shape), [(x.shape, x.dtype.name) for x in draws], p.entropy(), density


for name in ("Normal", "LogNormal", "Uniform", "Laplace", "Gumbel", "Cauchy", "Gamma", "Beta"):
    from_numbers(name, 0.25, 2.0)
for name in ("Normal", "Uniform"):
    from_numbers(name, 0, [1.0, 2.0])
    from_numbers(name, np.zeros((2, 1)), np.arange(1.0, 4))
for name in ("Exponential", "Chi2", "ContinuousBernoulli", "Bernoulli", "Poisson"):
    from_numbers(name, 0.25, value=1.0)
from_numbers("StudentT", 3.0, 0.5, 2.0)
from_numbers("Binomial", 6, 0.25, value=2.0)


@case("Normal.complex")
def complex_means(rng):
    def numbers(*shape):
        return paddle.to_tensor(rng.normal(size=shape) + 1j * rng.normal(size=shape), "complex64")

    p, q = (D.Normal(numbers(3), tensor(positive(3)(rng)).detach()) for _ in range(2))
    x, drawn = numbers(2, 3), [p.sample([2]).numpy(), p.rsample([2]).numpy()]
    formulas = p.mean, p.variance, p.entropy(), p.log_prob(x), p.probs(x), D.kl_divergence(p, q)
    return formulas, [(y.shape, y.dtype.name) for y in drawn]


@case("ExponentialFamily")
def the_log_normalizers(rng):
    a, b = (tensor(positive(3)(rng)) for _ in range(2))
    members = D.Exponential(a), D.Beta(a, b), D.Dirichlet(a)
    return [p._log_normalizer(*p._natural_parameters) for p in members]


@case("ExponentialFamily")
def a_family_of_ones_own(rng):
    class Waiting(D.ExponentialFamily):
        _mean_carrier_measure = 0

        def __init__(self, rate):
            super().__init__(rate.shape)
            self.rate = rate

        @property
        def _natural_parameters(self):
            return (-self.rate,)

        def _log_normalizer(self, x):
            return -paddle.log(-x)

    p, q = (Waiting(tensor(positive(3)(rng))) for _ in range(2))
    return p.entropy(), D.kl_divergence(p, q)


@case("register_kl")
def the_nearest_rule_is_taken(rng):
    class Narrow(D.Normal):
        pass

    D.register_kl(Narrow, Narrow)(lambda p, q: "own")
    narrow, plain = Narrow(0.0, 0.5), D.Normal(1.0, 2.0)
    return D.kl_divergence(narrow, narrow), D.kl_divergence(plain, narrow)
