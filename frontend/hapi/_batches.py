"""The batches that a `Model` goes through, and what is in one."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from oarlock._static.scope import DenseTensor
from oarlock.io import DataLoader, Dataset, DistributedBatchSampler, IterableDataset


def fields_of(batch: Any) -> list[Any]:
    """In order, however they are nested."""
    if not isinstance(batch, Mapping | list | tuple):
        return [batch]
    parts = batch.values() if isinstance(batch, Mapping) else batch
    return [field for part in parts for field in fields_of(part)]


def rows_of(field: Any) -> int:
    shape = field.shape() if isinstance(field, DenseTensor) else getattr(field, "shape", ())
    return shape[0] if shape else 1


def batches_of(
    data: Any, batch_size: int, num_workers: int, shuffle: bool = False, drop_last: bool = False
) -> Any:
    """As in Paddle, the epoch's number alone decides a shuffle."""
    if not isinstance(data, Dataset):
        return data
    if isinstance(data, IterableDataset):
        return DataLoader(data, batch_size=batch_size, drop_last=drop_last, num_workers=num_workers)
    sampler = DistributedBatchSampler(data, batch_size, shuffle=shuffle, drop_last=drop_last)
    return DataLoader(data, batch_sampler=sampler, num_workers=num_workers)


def length_of(batches: Any, limit: int | None = None) -> int | None:
    """None for a stream."""
    with suppress(TypeError):
        return len(batches) if limit is None else min(len(batches), limit)
    return None
