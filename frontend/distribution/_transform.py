"""`Transform`, the base of the maps between random variables."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from oarlock._core.lines import error
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.creation import zeros
from oarlock.distribution import variable
from oarlock.distribution._base import Distribution, sizes_of, sum_rightmost
from oarlock.distribution._formulas import require_instance

Shape = tuple[int, ...]


class Type(enum.Enum):
    BIJECTION = "bijection"
    INJECTION = "injection"
    SURJECTION = "surjection"
    OTHER = "other"

    @classmethod
    def is_injective(cls, _type: Type) -> bool:
        return _type in (cls.BIJECTION, cls.INJECTION)


class Transform:
    """A subclass defines the methods below with a leading underscore, as in Paddle.

    Either of `_forward_log_det_jacobian` and `_inverse_log_det_jacobian` gives the other.
    """

    _type = Type.INJECTION
    _domain: variable.Variable = variable.real
    _codomain: variable.Variable = variable.real

    def __call__(self, input: Any) -> Any:
        """Maps a tensor or a distribution. With a transform, it gives the chain of the two."""
        from oarlock.distribution import _combined, _derived  # they build on this class

        if isinstance(input, Distribution):
            return _derived.TransformedDistribution(input, [self])
        if isinstance(input, Transform):
            return _combined.ChainTransform([self, input])
        return self.forward(input)

    def forward(self, x: Any) -> Any:
        return self._forward(self._within(x, self._domain))

    def inverse(self, y: Any) -> Any:
        return self._inverse(self._within(y, self._codomain))

    def forward_log_det_jacobian(self, x: Any) -> Any:
        """The logarithm of the factor by which `forward` stretches volume at `x`."""
        self._within(x, self._domain)
        if not self._is_injective():
            raise self._error(NotImplementedError, "it is not injective, so it has no determinant")
        if hasattr(self, "_forward_log_det_jacobian"):
            return self._forward_log_det_jacobian(x)
        return -self._required("_inverse_log_det_jacobian")(self.forward(x))

    def inverse_log_det_jacobian(self, y: Any) -> Any:
        self._within(y, self._codomain)
        if hasattr(self, "_inverse_log_det_jacobian"):
            return self._inverse_log_det_jacobian(y)
        return -self._required("_forward_log_det_jacobian")(self._inverse(y))

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return self._forward_shape(self._as_shape(shape))

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return self._inverse_shape(self._as_shape(shape))

    def _forward(self, x: Any) -> Any:
        raise self._error(NotImplementedError, "it does not define _forward")

    def _inverse(self, y: Any) -> Any:
        raise self._error(NotImplementedError, "it does not define _inverse")

    def _forward_shape(self, shape: Shape) -> Shape:
        return shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        return shape

    def _is_injective(self) -> bool:
        return Type.is_injective(self._type)

    def _stretch_of_each(self, x: Any) -> Any:
        """`forward_log_det_jacobian`, repeated where it is the same for many events."""
        batch = sizes_of(x)[: x.ndim - self._domain.event_rank]
        return self.forward_log_det_jacobian(x) + zeros(batch, x.dtype)

    def _stretch_of_events(self, x: Any, event_rank: int) -> Any:
        """`forward_log_det_jacobian`, if the last `event_rank` axes of `x` hold one event."""
        if extra := event_rank - self._domain.event_rank:
            return sum_rightmost(self._stretch_of_each(x), extra)
        return self.forward_log_det_jacobian(x)

    def _error(self, kind: type[Exception], text: str) -> Exception:
        return error(kind, type(self).__name__, text)

    def _required(self, method: str) -> Any:
        if not hasattr(self, method):
            raise self._error(NotImplementedError, "it does not define a log-determinant")
        return getattr(self, method)

    def _tensor(self, x: Any, name: str) -> Any:
        require_instance(x, TensorBase, name, type(self).__name__)
        return x

    def _within(self, x: Any, domain: variable.Variable) -> Any:
        if self._tensor(x, "the argument").ndim < domain.event_rank:
            raise self._error(ValueError, f"it needs {domain.event_rank} axes, but got {x.shape}")
        return x

    def _as_shape(self, shape: Any) -> Shape:
        if not isinstance(shape, Sequence):
            raise self._error(TypeError, f"a shape must be a list, but is {type(shape).__name__}")
        return tuple(shape)
