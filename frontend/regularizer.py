"""`paddle.regularizer`: penalties on weights, which an optimizer adds to the gradient."""

from typing import Any as _Any

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer:
    """Calling it gives what is to be added to the gradient."""

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __call__(self, param: _Any, grad: _Any, block: _Any) -> _Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def __repr__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(WeightDecayRegularizer):
    def __call__(self, param: _Any, grad: _Any, block: _Any) -> _Any:
        return param.sign() * self._coeff


class L2Decay(WeightDecayRegularizer):
    def __call__(self, param: _Any, grad: _Any, block: _Any) -> _Any:
        return param * self._coeff
