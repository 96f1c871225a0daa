"""`paddle.utils.dlpack`."""

from oarlock._eager.exchange import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
