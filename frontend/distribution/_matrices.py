"""Distributions that are built on Cholesky factors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import linalg
from oarlock._ops.creation import arange, eye, zeros_like
from oarlock._ops.diagonals import diag_embed
from oarlock._ops.random import randn
from oarlock._ops.special import lgamma, multigammaln
from oarlock.distribution._base import Distribution, sizes_of
from oarlock.distribution._formulas import require_instance
from oarlock.distribution._fractions import Beta
from oarlock.distribution._located import LOG_ROOT_TWO_PI


def _inverse(lower: Any) -> Any:
    return linalg.triangular_solve(lower, eye(lower.shape[-1], dtype=lower.dtype), upper=False)


def _applied(matrix: Any, vectors: Any) -> Any:
    return vectors.unsqueeze(-2).matmul(matrix, transpose_y=True).squeeze(-2)


def _log_diagonal(matrix: Any) -> Any:
    return matrix.diagonal(0, -2, -1).log()


class MultivariateNormal(Distribution):
    """The Gaussian of vectors. It takes one of the three matrices, and the others stay None."""

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Any = None,
        precision_matrix: Any = None,
        scale_tril: Any = None,
    ) -> None:
        self.covariance_matrix, self.precision_matrix = covariance_matrix, precision_matrix
        self.scale_tril = scale_tril
        given = [name for name, x in vars(self).items() if name in _MATRICES and x is not None]
        if len(given) != 1:
            raise self._error(ValueError, f"it takes exactly one of {', '.join(_MATRICES)}")
        loc, matrix = self._floats(loc, getattr(self, given[0]))
        loc = loc if loc.ndim else loc.reshape([1])
        if matrix.ndim < 2 or matrix.shape[-2] != matrix.shape[-1]:
            raise self._error(ValueError, f"{given[0]} must be square, but is {matrix.shape}")
        if loc.shape[-1] not in (1, matrix.shape[-1]):
            raise self._error(ValueError, f"loc is {loc.shape}, but {given[0]} is {matrix.shape}")
        self.loc = loc if loc.shape == matrix.shape[:-1] else loc + zeros_like(matrix[..., 0])
        self.dtype, self._factor = loc.dtype, _MATRICES[given[0]](matrix)
        setattr(self, given[0], matrix.expand([*sizes_of(self.loc), matrix.shape[-1]]))
        super().__init__(self.loc.shape[:-1], self.loc.shape[-1:])

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def variance(self) -> Any:
        return self._factor.square().sum(-1).expand(sizes_of(self.loc))

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        noise = randn([*self._sample_shape(shape), *sizes_of(self.loc)], self.dtype)
        return self.loc + _applied(self._factor, noise)

    def _log_width(self) -> Any:
        return _log_diagonal(self._factor).sum(-1) + self.event_shape[0] * LOG_ROOT_TWO_PI

    def log_prob(self, value: Any) -> Any:
        # One inverse serves all values, where a solve would repeat the factor for each.
        z = _applied(_inverse(self._factor), value.cast(self.dtype) - self.loc)
        return -0.5 * z.square().sum(-1) - self._log_width()

    def entropy(self) -> Any:
        return (self._log_width() + self.event_shape[0] / 2).expand(sizes_of(self.loc)[:-1])

    def kl_divergence(self, other: MultivariateNormal) -> Any:
        require_instance(other, MultivariateNormal, "other", "MultivariateNormal.kl_divergence")
        if self.event_shape != other.event_shape:
            text = f"its events are {self.event_shape}, but the other's are {other.event_shape}"
            raise self._error(ValueError, text)
        spread = _inverse(other._factor).matmul(self._factor).square().sum([-2, -1])
        return 0.5 * spread - other.log_prob(self.loc) - self.entropy()


def _factor_of_precision(precision: Any) -> Any:
    """Factoring it in reverse order gives `U @ U.T`, whose inverse has a lower factor."""
    return _inverse(linalg.cholesky(precision.flip([-2, -1])).flip([-2, -1]).matrix_transpose())


_MATRICES = {
    "covariance_matrix": lambda matrix: linalg.cholesky(matrix),
    "precision_matrix": _factor_of_precision,
    "scale_tril": lambda matrix: matrix,
}


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices (Lewandowski, Kurowicka and Joe, 2009)."""

    _parameters = ("concentration",)
    concentration: Any

    def __init__(
        self, dim: int = 2, concentration: Any = 1.0, sample_method: str = "onion"
    ) -> None:
        if not isinstance(dim, int):
            raise self._error(TypeError, f"dim must be an integer, but is {type(dim).__name__}")
        if dim < 2:
            raise self._error(ValueError, f"dim must be at least 2, but is {dim}")
        if sample_method not in ("onion", "cvine"):
            text = f"sample_method must be 'onion' or 'cvine', but is {sample_method!r}"
            raise self._error(ValueError, text)
        self._take(concentration)
        self._require_positive(concentration=self.concentration)
        self.dim, self.sample_method, self._event_shape = dim, sample_method, (dim, dim)

    def sample(self, sample_shape: Sequence[int] = ()) -> Any:
        index = arange(self.dim, dtype=self.dtype)
        concentration = self.concentration.detach().unsqueeze(-1)
        draw = self._onion if self.sample_method == "onion" else self._vine
        return draw(self._sample_shape(sample_shape), index, concentration)

    def _onion(self, shape: list[Any], row: Any, concentration: Any) -> Any:
        """Left of the diagonal, a row has an even direction and a squared length from a Beta."""
        squares = Beta(row.clip(1) / 2, concentration + (self.dim - 1 - row) / 2).sample(shape)
        squares = squares * row.clip(max=1)
        noise = randn([*sizes_of(squares), self.dim], self.dtype).tril(-1)
        stretch = (squares / (noise.square().sum(-1) + (1 - row.clip(max=1)))).sqrt()
        return noise * stretch.unsqueeze(-1) + diag_embed((1 - squares).sqrt())

    def _vine(self, shape: list[Any], column: Any, concentration: Any) -> Any:
        """Each partial correlation takes its share of the length that its row has left."""
        order = concentration + (self.dim - 2 - column).clip(0) / 2
        shares = Beta(order, order).sample([*shape, self.dim]).moveaxis(len(shape), -2)
        used = (4 * shares * (1 - shares)).log().tril(-1)
        left = ((used.cumsum(-1) - used) / 2).exp()
        return ((2 * shares - 1).tril(-1) + eye(self.dim, dtype=self.dtype)) * left

    def log_prob(self, value: Any) -> Any:
        free, c = self.dim - 1, self.concentration
        powers = 2 * c.unsqueeze(-1) + (free - 3 - arange(free, dtype=self.dtype))
        height = (powers * _log_diagonal(value)[..., 1:]).sum(-1)
        volume = multigammaln(c + (free - 1) / 2, free) - free * lgamma(c + free / 2)
        return height - volume - free / 2 * math.log(math.pi)
