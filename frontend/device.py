"""`paddle.device`."""

from oarlock._core.places import get_device, is_compiled_with_cuda, set_device

__all__ = ["get_device", "is_compiled_with_cuda", "set_device"]
