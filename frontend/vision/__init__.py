"""`paddle.vision`."""

from oarlock.vision import ops

__all__ = ["ops"]
