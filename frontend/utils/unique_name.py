"""`paddle.utils.unique_name`."""

from oarlock.base.unique_name import generate, guard, switch

__all__ = ["generate", "guard", "switch"]
