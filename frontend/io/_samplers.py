"""The orders in which samples are read. As in Paddle, most draw from NumPy's global generator."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from oarlock._core.lines import error
from oarlock.io._datasets import IterableDataset, seeded_permutation

_Index = TypeVar("_Index")


def checked_count(owner: object, name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        text = f"{name} must be an integer of at least {least}, but is {value!r}"
        raise error(ValueError, type(owner).__name__, text)
    return int(value)


def grouped(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    left = iter(items)
    while len(group := list(islice(left, size))) == size:
        yield group
    if group and not drop_last:
        yield group


def _group_count(items: int, size: int, drop_last: bool) -> int:
    return items // size if drop_last else -(-items // size)


class Sampler(Generic[_Index]):
    """A subclass defines `__iter__` and, if it can, `__len__`."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[_Index]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequenceSampler(Sampler[int]):
    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`generator`, an iterator of indices, takes the place of the random draws."""

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterator[int] | None = None,
    ) -> None:
        super().__init__(data_source)
        self.replacement, self.generator, self._num_samples = replacement, generator, num_samples
        if num_samples is not None:
            checked_count(self, "num_samples", num_samples)
            if not replacement and num_samples > len(data_source):
                text = f"cannot draw {num_samples} of {len(data_source)} without replacement"
                raise error(ValueError, "RandomSampler", text)

    @property
    def num_samples(self) -> int:
        return self._num_samples or len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            yield from islice(self.generator, len(self))
        else:
            yield from np.random.choice(len(self.data_source), len(self), self.replacement).tolist()

    def __len__(self) -> int:
        return self.num_samples


class WeightedRandomSampler(Sampler[int]):
    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        self.weights, self.replacement = np.asarray(weights, np.float64), replacement
        self.num_samples = checked_count(self, "num_samples", num_samples)
        needed = 1 if replacement else num_samples
        are_sound = self.weights.ndim == 1 and all((self.weights >= 0) & (self.weights < np.inf))
        if not are_sound or np.count_nonzero(self.weights) < needed:
            text = f"weights must list finite numbers, none negative and {needed} or more positive"
            raise error(ValueError, "WeightedRandomSampler", text)

    def __iter__(self) -> Iterator[int]:
        chances = self.weights / self.weights.sum()
        return iter(np.random.choice(len(chances), len(self), self.replacement, chances).tolist())

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    def __init__(self, indices: Sequence[int]) -> None:
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return map(self.indices.__getitem__, seeded_permutation(len(self)))

    def __len__(self) -> int:
        return len(self.indices)


class BatchSampler(Sampler[list[int]]):
    """Lists of indices: into a dataset, or from a sampler."""

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        is_indexed = dataset is not None and not isinstance(dataset, IterableDataset)
        if not (is_indexed if sampler is None else dataset is None and not shuffle):
            text = "give either a dataset with indices, which it may shuffle, or a sampler"
            raise error(ValueError, "BatchSampler", text)
        if sampler is None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        self.sampler, self.shuffle, self.drop_last = sampler, shuffle, drop_last
        self.batch_size = checked_count(self, "batch_size", batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        return grouped(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return _group_count(len(self.sampler), self.batch_size, self.drop_last)


class DistributedBatchSampler(BatchSampler):
    """One replica's batches. Samples repeat to make the shares equal. The epoch seeds a shuffle."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        self.dataset, self.shuffle, self.drop_last, self.epoch = dataset, shuffle, drop_last, 0
        self.batch_size = checked_count(self, "batch_size", batch_size)
        self.nranks = 1 if num_replicas is None else checked_count(self, "replicas", num_replicas)
        self.local_rank = checked_count(self, "rank", rank or 0, least=0)
        if self.local_rank >= self.nranks:
            text = f"the rank {rank} is out of range for {self.nranks} replicas"
            raise error(ValueError, "DistributedBatchSampler", text)
        self.num_samples = _group_count(len(dataset), self.nranks, drop_last=False)
        self.total_size = self.num_samples * self.nranks

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        for turn in grouped(order.tolist(), self.batch_size * self.nranks, self.drop_last):
            share = len(turn) // self.nranks
            yield turn[self.local_rank * share :][:share]

    def __len__(self) -> int:
        return _group_count(self.num_samples, self.batch_size, self.drop_last)
