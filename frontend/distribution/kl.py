"""`paddle.distribution.kl`: finds the rule for the divergence of two distributions."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

from oarlock._core.lines import error as _error
from oarlock.distribution import (
    _base,
    _categories,
    _counts,
    _derived,
    _exponential_family,
    _fractions,
    _gammas,
    _located,
    _matrices,
)

__all__ = ["kl_divergence", "register_kl"]

_Rule = _Callable[[_Any, _Any], _Any]
_WITH_A_METHOD = (
    _categories.Categorical, _counts.Bernoulli, _counts.Binomial, _counts.Geometric,
    _counts.Poisson, _derived.LogNormal, _fractions.Beta, _fractions.ContinuousBernoulli,
    _fractions.Dirichlet, _gammas.Exponential, _gammas.Gamma, _located.Cauchy, _located.Laplace,
    _located.Normal, _located.Uniform, _matrices.MultivariateNormal,
)  # fmt: skip
_RULES: dict[tuple[type, type], _Rule] = {
    (kind, kind): lambda p, q: p.kl_divergence(q) for kind in _WITH_A_METHOD
}


def kl_divergence(p: _Any, q: _Any) -> _Any:
    """The mean under `p` of `log(p / q)`, by the rule for the nearest of their base classes."""
    for first in type(p).__mro__:
        for second in type(q).__mro__:
            if rule := _RULES.get((first, second)):
                return rule(p, q)
    text = f"there is no rule for {type(p).__name__} and {type(q).__name__}; see register_kl"
    raise _error(NotImplementedError, "kl_divergence", text)


def register_kl(cls_p: type, cls_q: type) -> _Callable[[_Rule], _Rule]:
    """Decorates the function that `kl_divergence` is to call for these two classes."""
    if not all(isinstance(x, type) and issubclass(x, _base.Distribution) for x in (cls_p, cls_q)):
        raise _error(TypeError, "register_kl", "it takes two subclasses of Distribution")

    def enter(rule: _Rule) -> _Rule:
        _RULES[cls_p, cls_q] = rule
        return rule

    return enter


_FAMILY = _exponential_family.ExponentialFamily
register_kl(_FAMILY, _FAMILY)(_exponential_family.bregman_divergence)
