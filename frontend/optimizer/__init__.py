"""`paddle.optimizer`."""

from oarlock.optimizer._sgd import SGD

__all__ = ["SGD"]
