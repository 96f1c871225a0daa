"""The entropy and the divergence that follow from a log-normalizer (Nielsen and Nock, 2010)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._eager.autograd import enable_grad
from oarlock.autograd import grad
from oarlock.distribution._base import Distribution, sum_rightmost


class ExponentialFamily(Distribution):
    """A subclass defines `_natural_parameters`, `_log_normalizer` and `_mean_carrier_measure`."""

    @property
    def _natural_parameters(self) -> Sequence[Any]:
        raise self._lacks("_natural_parameters")

    @property
    def _mean_carrier_measure(self) -> Any:
        raise self._lacks("_mean_carrier_measure")

    def _log_normalizer(self, *natural: Any) -> Any:
        raise self._lacks("_log_normalizer")

    def _tangent_at(self, points: Sequence[Any]) -> Any:
        """The height at `points` of the plane that touches the log-normalizer at this member."""
        with enable_grad():
            natural = [x.clone() for x in self._natural_parameters]
            for x in natural:
                x.stop_gradient = False
            height = self._log_normalizer(*natural)
            slopes = grad(height.sum(), natural, create_graph=True)
        for point, own, slope in zip(points, natural, slopes, strict=True):
            height = height + sum_rightmost((point - own) * slope, len(self.event_shape))
        return height

    def entropy(self) -> Any:
        return self._tangent_at([0] * len(self._natural_parameters)) - self._mean_carrier_measure


def bregman_divergence(p: ExponentialFamily, q: ExponentialFamily) -> Any:
    if type(p) is not type(q):
        raise p._lacks(f"a divergence from {type(q).__name__}")
    return q._log_normalizer(*q._natural_parameters) - p._tangent_at(q._natural_parameters)
