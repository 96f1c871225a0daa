"""The older forms of the initializers. With a `seed` other than 0 they always draw the same."""

from __future__ import annotations

from oarlock._core.lines import error
from oarlock._layers import initializers

ConstantInitializer, NumpyArrayInitializer = initializers.Constant, initializers.Assign


class UniformInitializer(initializers.Uniform):
    def __init__(
        self,
        low: float = -1.0,
        high: float = 1.0,
        seed: int = 0,
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> None:
        if diag_num or diag_step:
            raise error(NotImplementedError, "UniformInitializer", "a diagonal is not supported")
        super().__init__(low, high)
        self._seed = seed


class NormalInitializer(initializers.Normal):
    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        super().__init__(loc, scale)
        self._seed = seed


class TruncatedNormalInitializer(initializers.TruncatedNormal):
    def __init__(
        self, loc: float = 0.0, scale: float = 1.0, seed: int = 0, a: float = -2.0, b: float = 2.0
    ) -> None:
        super().__init__(loc, scale, a, b)
        self._seed = seed


class XavierInitializer(initializers.XavierNormal):
    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        fan_out: float | None = None,
        seed: int = 0,
        gain: float = 1.0,
    ) -> None:
        super().__init__(fan_in, fan_out, gain)
        self._is_uniform, self._seed = uniform, seed


class MSRAInitializer(initializers.KaimingNormal):
    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        seed: int = 0,
        negative_slope: float = 0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        super().__init__(fan_in, negative_slope, nonlinearity, mode)
        self._is_uniform, self._seed = uniform, seed
