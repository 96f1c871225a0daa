"""How a parameter gets its first value."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock._core.aliases import aliased
from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.modes import dygraph_guard
from oarlock._core.state import process
from oarlock._eager.autograd import no_grad
from oarlock._ops import creation, random
from oarlock._static.program import default_startup_program, program_guard
from oarlock.dialects.dtypes import DType, encode

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 0.75, "sigmoid": 1, "linear": 1} | {
    pattern.format(rank): 1
    for pattern in ("conv{}d", "conv{}d_transpose", "conv_transpose{}d")
    for rank in (1, 2, 3)
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a deviation that makes up for the function. `param` is leaky_relu's slope."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise error(ValueError, "calculate_gain", f"there is no gain for {nonlinearity!r}")
    return _GAINS[nonlinearity]


class Initializer:
    _seed = 0

    def __call__(self, param: Any, block: Any = None) -> None:
        """Sets a tensor now or, in static mode, whenever the startup program runs."""
        self.forward(param, block)

    @aliased(var="param")
    def forward(self, param: Any, block: Any = None) -> None:
        with no_grad() if process.dynamic else program_guard(default_startup_program()):
            param._become(self._value(param.shape, param.dtype))

    def _value(self, shape: list[int], dtype: DType) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def _require(self, condition: bool, complaint: str) -> None:
        if not condition:
            raise error(ValueError, type(self).__name__, complaint)


def _drawn_now(draw: Callable[..., Any], shape: list[int], *settings: Any) -> np.ndarray:
    """Drawn as a vector of two or more, so that one compile serves every shape."""
    count = math.prod(shape)
    with dygraph_guard():
        flat: np.ndarray = draw([max(count, 2)], *settings).numpy()
    return flat[:count].reshape(shape)


def _drawn(draw: Callable[..., Any], shape: list[int], *settings: Any) -> Any:
    if process.dynamic:
        return creation.from_array(_drawn_now(draw, shape, *settings))
    return draw(shape, *settings)


def _uniform(shape: list[int], dtype: DType, low: float, high: float, seed: int) -> Any:
    return _drawn(random.uniform, shape, dtype, float(low), float(high), seed)


def _normal(shape: list[int], dtype: DType, mean: float, std: float, seed: int) -> Any:
    centre = complex(mean) if dtype.is_complex else float(mean)
    return _drawn(random.gaussian, shape, dtype, centre, float(std), seed)


class Constant(Initializer):
    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        self._fill = value

    def _value(self, shape: list[int], dtype: DType) -> Any:
        if process.dynamic and isinstance(self._fill, int | float):  # nothing to compile
            return creation.from_array(np.full(shape, encode(self._fill, dtype)))
        return creation.full(shape, self._fill, dtype)


class Assign(Initializer):
    """The given numbers, which must be as many as the parameter has."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        self._array = own_array(value, None if hasattr(value, "dtype") else "float64", "Assign")

    def _value(self, shape: list[int], dtype: DType) -> Any:
        given = list(self._array.shape)
        fits = given == shape or (len(given) < 2 and self._array.size == math.prod(shape))
        self._require(fits, f"the parameter has shape {shape}, but got {given}")
        return creation.to_tensor(self._array.reshape(shape), dtype)


class Uniform(Initializer):
    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = low, high

    def _value(self, shape: list[int], dtype: DType) -> Any:
        return _uniform(shape, dtype, self._low, self._high, self._seed)


class Normal(Initializer):
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = mean, std

    def _value(self, shape: list[int], dtype: DType) -> Any:
        return _normal(shape, dtype, self._mean, self._std, self._seed)


class TruncatedNormal(Initializer):
    """Normal, but only between `a` and `b`, which are values and not multiples of `std`."""

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        self._require(a < b and std >= 0, f"needs a < b and std >= 0, but got {a}, {b} and {std}")
        self._mean, self._std, self._bounds = mean, std, (a, b)

    def _value(self, shape: list[int], dtype: DType) -> Any:
        from scipy.special import ndtr, ndtri

        if not self._std:
            return creation.full(shape, float(np.clip(self._mean, *self._bounds)), dtype)
        # The distribution function is exact in the lower tail only, so the upper is mirrored.
        scale = -self._std if self._bounds[0] > self._mean else self._std
        low, high = sorted(float(ndtr((bound - self._mean) / scale)) for bound in self._bounds)
        values = ndtri(_drawn_now(random.uniform, shape, DType.FLOAT64, low, high, self._seed))
        return creation.to_tensor(np.clip(values * scale + self._mean, *self._bounds), dtype)


def _fans(shape: list[int]) -> tuple[int, int]:
    """A matrix is [in, out], and a convolution's kernel is [out, in, ...]."""
    first, second = (shape * 2 + [1, 1])[:2]
    window = math.prod(shape[2:])
    return (first, second) if len(shape) < 3 else (second * window, first * window)


class _Scaled(Initializer):
    """Mean 0, and a deviation that depends on the shape."""

    _is_uniform = False

    def _deviation(self, fan_in: int, fan_out: int) -> float:
        raise NotImplementedError

    def _value(self, shape: list[int], dtype: DType) -> Any:
        deviation = self._deviation(*_fans(shape))
        if self._is_uniform:
            reach = math.sqrt(3) * deviation
            return _uniform(shape, dtype, -reach, reach, self._seed)
        return _normal(shape, dtype, 0, deviation, self._seed)


class XavierNormal(_Scaled):
    """Variance `2 * gain**2 / (fan_in + fan_out)`, after Glorot and Bengio."""

    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _deviation(self, fan_in: int, fan_out: int) -> float:
        fans = (self._fan_in or fan_in) + (self._fan_out or fan_out)
        return self._gain * math.sqrt(2 / max(fans, 1))


class XavierUniform(XavierNormal):
    _is_uniform = True


class KaimingNormal(_Scaled):
    """Variance `gain**2 / fan`, after He and others."""

    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        self._require(mode in ("fan_in", "fan_out"), f"mode is 'fan_in' or 'fan_out', not {mode!r}")
        self._require(mode == "fan_in" or fan_in is None, "fan_in cannot go with mode='fan_out'")
        self._fan_in, self._mode = fan_in, mode
        self._gain = calculate_gain(nonlinearity, negative_slope)

    def _deviation(self, fan_in: int, fan_out: int) -> float:
        fan = (self._fan_in or fan_in) if self._mode == "fan_in" else fan_out
        return self._gain / math.sqrt(fan or 1)


class KaimingUniform(KaimingNormal):
    _is_uniform = True


class Orthogonal(Initializer):
    """As a matrix of `shape[0]` rows, orthonormal rows or columns times the gain."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def _value(self, shape: list[int], dtype: DType) -> Any:
        self._require(len(shape) > 1, f"needs two or more axes, but the shape is {shape}")
        rows, columns = shape[0], math.prod(shape[1:])
        tall = [max(rows, columns), min(rows, columns)]
        q, r = np.linalg.qr(_drawn_now(random.gaussian, tall, DType.FLOAT64, 0.0, 1.0))
        q = q * np.copysign(self._gain, np.diagonal(r) * self._gain)  # every rotation is as likely
        return creation.to_tensor((q if rows >= columns else q.T).reshape(shape), dtype)


class Dirac(Initializer):
    """A convolution's kernel that passes on as many channels of each group as it can."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        self._require(groups > 0, f"groups must be positive, but is {groups}")
        self._groups = groups

    def _value(self, shape: list[int], dtype: DType) -> Any:
        self._require(3 <= len(shape) <= 5, f"needs 3 to 5 axes, but the shape is {shape}")
        self._require(not shape[0] % self._groups, f"{self._groups} does not divide {shape[0]}")
        kernel = np.zeros(shape, np.float32)
        group = np.eye(shape[0] // self._groups, shape[1])
        centre: Any = (..., *(size // 2 for size in shape[2:]))
        kernel[centre] = np.tile(group, (self._groups, 1))
        return creation.to_tensor(kernel, dtype)


class Bilinear(Initializer):
    """A square kernel with which a transposed convolution upsamples."""

    def _value(self, shape: list[int], dtype: DType) -> Any:
        square = len(shape) == 4 and shape[2] == shape[3]
        self._require(square, f"needs four axes, the last two equal, but the shape is {shape}")
        size, half = shape[3], (shape[3] + 1) // 2
        centre = 1 - (1 + half % 2) / (2 * half)
        # Paddle does not round the row down, and models were tuned with what that gives.
        position = np.arange(size * size).reshape(size, size)
        across, down = (1 - abs(x / half - centre) for x in (position % size, position / size))
        return creation.to_tensor(np.broadcast_to(across * down, shape), dtype)
