"""`paddle.base.backward`."""

from oarlock.static import append_backward, gradients

__all__ = ["append_backward", "gradients"]
