"""`paddle.tensor`."""

from oarlock._ops.arrays import array_length, array_read, array_write, create_array

__all__ = ["array_length", "array_read", "array_write", "create_array"]
