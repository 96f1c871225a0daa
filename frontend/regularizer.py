"""`paddle.regularizer`: penalties on weights, which an optimizer adds to the gradient."""

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer:
    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __repr__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(WeightDecayRegularizer):
    """Adds `coeff * sign(weight)`."""


class L2Decay(WeightDecayRegularizer):
    """Adds `coeff * weight`."""
