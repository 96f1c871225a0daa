"""`paddle.inference`: runs saved models."""

from oarlock.inference._config import Config, PlaceType
from oarlock.inference._handles import DataType, Tensor, get_num_bytes_of_data_type
from oarlock.inference._hints import PrecisionType, XpuConfig
from oarlock.inference._predictor import Predictor, PredictorPool, create_predictor

__all__ = [
    "Config", "DataType", "PlaceType", "PrecisionType", "Predictor", "PredictorPool", "Tensor",
    "XpuConfig", "create_predictor", "get_num_bytes_of_data_type", "get_trt_compile_version",
    "get_trt_runtime_version", "get_version",
]  # fmt: skip


def get_version() -> str:
    from oarlock import __version__

    return f"version: {__version__}\n"


def get_trt_compile_version() -> tuple[int, int, int]:
    """Zeros, which say that there is no TensorRT."""
    return 0, 0, 0


get_trt_runtime_version = get_trt_compile_version
