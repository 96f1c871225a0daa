"""`paddle.inference`: runs saved models."""

from oarlock.inference._config import Config, PrecisionType
from oarlock.inference._predictor import DataType, Predictor, Tensor, create_predictor

__all__ = ["Config", "DataType", "PrecisionType", "Predictor", "Tensor", "create_predictor"]
