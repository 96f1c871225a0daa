"""`paddle.nn.utils`."""

from oarlock.optimizer._clipping import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_"]
