"""`paddle.io.dataloader.collate`."""

from oarlock.io._collate import default_collate_fn

__all__ = ["default_collate_fn"]
