"""How a parameter gets its first value."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._eager.autograd import no_grad
from oarlock._ops import creation, random
from oarlock._static.program import default_startup_program, program_guard
from oarlock.dialects.dtypes import DType


class Initializer:
    def __call__(self, param: Any, block: Any = None) -> None:
        """Sets a tensor now or, in static mode, whenever the startup program runs."""
        if process.dynamic:
            with no_grad():
                param._become(self._value(param.shape, param.dtype))
        else:
            with program_guard(default_startup_program()):
                param._become(self._value(param.shape, param.dtype))

    def _value(self, shape: list[int], dtype: DType) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class Constant(Initializer):
    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        self._fill = value

    def _value(self, shape: list[int], dtype: DType) -> Any:
        return creation.full(shape, self._fill, dtype)


class Assign(Initializer):
    """The given numbers, which must be as many as the parameter has."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        self._array = own_array(value, None if hasattr(value, "dtype") else "float64", "Assign")

    def _value(self, shape: list[int], dtype: DType) -> Any:
        given = list(self._array.shape)
        if given != shape and (len(given) > 1 or self._array.size != math.prod(shape)):
            raise error(ValueError, "Assign", f"the parameter has shape {shape}, but got {given}")
        return creation.to_tensor(self._array.reshape(shape), dtype)


class Uniform(Initializer):
    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = low, high

    def _value(self, shape: list[int], dtype: DType) -> Any:
        return random.uniform(shape, dtype, self._low, self._high)


class Normal(Initializer):
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = mean, std

    def _value(self, shape: list[int], dtype: DType) -> Any:
        return random.gaussian(shape, dtype, self._mean, self._std)


class _Xavier(Initializer):
    """Variance `2 * gain**2 / (fan_in + fan_out)`, after Glorot and Bengio."""

    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _deviation(self, shape: list[int]) -> float:
        # A matrix is [in, out], and a convolution's kernel is [out, in, ...].
        first, second = (shape * 2 + [1, 1])[:2]
        window = math.prod(shape[2:])
        fan_in, fan_out = (first, second) if len(shape) < 3 else (second * window, first * window)
        fans = (self._fan_in or fan_in) + (self._fan_out or fan_out)
        return self._gain * math.sqrt(2 / max(fans, 1))


class XavierUniform(_Xavier):
    def _value(self, shape: list[int], dtype: DType) -> Any:
        limit = math.sqrt(3) * self._deviation(shape)
        return random.uniform(shape, dtype, -limit, limit)


class XavierNormal(_Xavier):
    def _value(self, shape: list[int], dtype: DType) -> Any:
        return random.gaussian(shape, dtype, 0.0, self._deviation(shape))
