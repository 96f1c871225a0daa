"""`paddle.distribution`."""

# ruff: noqa: F401

from oarlock._lazy import on_demand as _on_demand
from oarlock.distribution import transform
from oarlock.distribution._base import Distribution
from oarlock.distribution._categories import Categorical, Multinomial
from oarlock.distribution._counts import Bernoulli, Binomial, Geometric, Poisson
from oarlock.distribution._derived import Independent, LogNormal, TransformedDistribution
from oarlock.distribution._exponential_family import ExponentialFamily
from oarlock.distribution._fractions import Beta, ContinuousBernoulli, Dirichlet
from oarlock.distribution._gammas import Chi2, Exponential, Gamma, StudentT
from oarlock.distribution._located import Cauchy, Gumbel, Laplace, Normal, Uniform
from oarlock.distribution._matrices import LKJCholesky, MultivariateNormal
from oarlock.distribution.kl import kl_divergence, register_kl
from oarlock.distribution.transform import *  # noqa: F403

__all__ = [
    "Bernoulli", "Beta", "Binomial", "Categorical", "Cauchy", "Chi2", "ContinuousBernoulli",
    "Dirichlet", "Distribution", "Exponential", "ExponentialFamily", "Gamma", "Geometric", "Gumbel",
    "Independent", "LKJCholesky", "Laplace", "LogNormal", "Multinomial", "MultivariateNormal",
    "Normal", "Poisson", "StudentT", "TransformedDistribution", "Uniform", "kl_divergence",
    "register_kl", *transform.__all__,
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
