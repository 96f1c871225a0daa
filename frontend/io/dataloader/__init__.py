"""`paddle.io.dataloader`."""

from oarlock.io.dataloader import collate

__all__ = ["collate"]
