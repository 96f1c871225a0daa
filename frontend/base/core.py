"""`paddle.base.core`."""

from oarlock._core.places import (
    CPUPlace,
    CUDAPlace,
    Place,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from oarlock._static.scope import DenseTensor, Scope

__all__ = [
    "CPUPlace", "CUDAPlace", "DenseTensor", "Place", "Scope", "is_bfloat16_supported",
    "is_compiled_with_cuda", "is_compiled_with_rocm", "is_compiled_with_xpu",
    "is_float16_supported",
]  # fmt: skip


def is_float16_supported(place: Place) -> bool:
    """Always: half types are storage, and need nothing of the processor."""
    return True


is_bfloat16_supported = is_float16_supported
