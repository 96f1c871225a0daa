"""`Distribution`: shapes, the reading of parameters, and the noise that samples are made of."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from oarlock._core.dtypes import as_dtype
from oarlock._core.limits import finfo
from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.autograd import no_grad
from oarlock._ops.creation import to_tensor
from oarlock._ops.promotion import common_type
from oarlock._ops.random import uniform
from oarlock._ops.reshaping import broadcast_tensors
from oarlock._ops.reshaping import shape as shape_of


def sizes_of(x: Any) -> list[Any]:
    """Its shape, with a tensor for each size that a Program does not know yet."""
    return [shape_of(x)[axis] if size < 0 else size for axis, size in enumerate(x.shape)]


def sum_rightmost(x: Any, count: int) -> Any:
    return x.sum(list(range(-count, 0))) if count > 0 else x


def open_unit(shape: Sequence[Any], dtype: Any) -> Any:
    """Uniform numbers that are neither 0 nor 1, so that their logarithms are finite."""
    return uniform(shape, dtype, finfo(dtype).eps / 4, 1.0)


def _spread(tensors: list[Any]) -> list[Any]:
    alike = all(x.shape == tensors[0].shape for x in tensors)
    return tensors if alike else broadcast_tensors(tensors)


class Distribution:
    """A batch of distributions. A sample's shape is the one asked for, the batch's, the event's."""

    # For `_formulas.formula`.
    _parameters: tuple[str, ...] = ()
    _promotes = False  # a wider value widens the result, which else has the parameters' dtype
    _cancels = False  # the formulas subtract large terms, so they are computed in float64
    # Its parameters stay the given tensors, unbroadcast, so it follows them as they are trained.
    _keeps_tensors = False

    def __init__(self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._event_shape

    @property
    def mean(self) -> Any:
        raise self._lacks("mean")

    @property
    def variance(self) -> Any:
        raise self._lacks("variance")

    def sample(self, shape: Sequence[int] = ()) -> Any:
        """Draws, through which no gradient passes."""
        with no_grad():
            drawn = self.rsample(shape)
        drawn.stop_gradient = True
        return drawn

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        """Draws that are a differentiable function of the parameters."""
        raise self._lacks("rsample")

    def entropy(self) -> Any:
        raise self._lacks("entropy")

    def kl_divergence(self, other: Any) -> Any:
        raise self._lacks("kl_divergence")

    def log_prob(self, value: Any) -> Any:
        raise self._lacks("log_prob")

    def prob(self, value: Any) -> Any:
        return self.log_prob(value).exp()

    def probs(self, value: Any) -> Any:
        return self.prob(value)

    def _error(self, kind: type[Exception], text: str) -> Exception:
        return error(kind, type(self).__name__, text)

    def _lacks(self, name: str) -> Exception:
        return self._error(NotImplementedError, f"it does not define {name}")

    def _sample_shape(self, shape: Any) -> list[Any]:
        if not isinstance(shape, Iterable) or isinstance(shape, str):
            raise self._error(TypeError, f"a sample's shape must be a list, but is {shape!r}")
        return list(shape)

    def _extend_shape(self, sample_shape: Sequence[int]) -> tuple[int, ...]:
        """Subclasses call this, private as it is in Paddle."""
        return (*self._sample_shape(sample_shape), *self.batch_shape, *self.event_shape)

    def _floats(self, *given: Any) -> list[Any]:
        """Tensors of one float type: that of the tensors and arrays given, or else the default."""
        for x in given:
            is_tensor = isinstance(x, TensorBase)
            if x.dtype.is_complex if is_tensor else np.asarray(x).dtype.kind not in "biuf":
                raise self._error(TypeError, f"a parameter must be real, but is {x!r:.60}")
        tensors = [x.dtype for x in given if isinstance(x, TensorBase)]
        arrays = [as_dtype(x.dtype.name, "") for x in given if isinstance(x, np.ndarray)]
        floats = [x for x in tensors or arrays if x.is_float] or [process.default_dtype]
        dtype = functools.reduce(common_type, floats)
        found = [x if isinstance(x, TensorBase) else to_tensor(x, dtype) for x in given]
        return [x if x.dtype is dtype else x.cast(dtype) for x in found]

    def _take(self, *given: Any, event_rank: int = 0) -> None:
        """Sets the `_parameters`, broadcast to one shape, and the shapes that follow from it."""
        tensors = self._floats(*given)
        spread = _spread(tensors)
        if not (self._keeps_tensors and any(isinstance(x, TensorBase) for x in given)):
            tensors = spread
        shape, self.dtype = spread[0].shape, spread[0].dtype
        if (cut := len(shape) - event_rank) < 0:
            raise self._error(ValueError, f"{self._parameters[0]} must have at least one axis")
        vars(self).update(zip(self._parameters, tensors, strict=True))
        Distribution.__init__(self, shape[:cut], shape[cut:])

    def _require_positive(self, **parameters: Any) -> None:
        """In a Program the values are not known yet."""
        for name, x in parameters.items():
            if process.dynamic and not (x > 0).all():
                raise self._error(ValueError, f"each element of {name} must be positive")

    def _sizes(self, shape: Sequence[int]) -> list[Any]:
        """Of a sample with one number for each element of the parameters."""
        first, *_ = _spread([getattr(self, name) for name in self._parameters])
        return [*self._sample_shape(shape), *sizes_of(first)]

    def _unit(self, shape: Sequence[int]) -> Any:
        return open_unit(self._sizes(shape), self.dtype.computed_as)
