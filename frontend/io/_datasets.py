"""Datasets, and the ways to join and cut them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from oarlock._core.lines import error
from oarlock._core.randomness import next_key
from oarlock._eager.tensor import Tensor

_Sample = TypeVar("_Sample")


class Dataset(Generic[_Sample]):
    """A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")


class IterableDataset(Dataset[_Sample]):
    """A subclass defines `__iter__`. Each worker runs it whole: split it by `get_worker_info`."""

    def __iter__(self) -> Iterator[_Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __getitem__(self, idx: Any) -> _Sample:
        raise error(RuntimeError, type(self).__name__, "an IterableDataset has no indices")


def _common_length(owner: object, parts: Sequence[Any]) -> int:
    if len(lengths := set(map(len, parts))) != 1:
        text = f"its parts must have one length, but have {[len(x) for x in parts]}"
        raise error(ValueError, type(owner).__name__, text)
    return lengths.pop()


def _indexed(owner: object, datasets: Iterable[Any]) -> list[Any]:
    listed = list(datasets)
    if any(isinstance(x, IterableDataset) for x in listed):
        raise error(TypeError, type(owner).__name__, "it cannot take an IterableDataset")
    return listed


class TensorDataset(Dataset[tuple[Any, ...]]):
    """A sample is one row of each tensor or array."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        _common_length(self, tensors)
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Any, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset[tuple[Any, ...]]):
    """A sample has the fields of all the datasets, side by side."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _indexed(self, datasets)
        _common_length(self, self.datasets)

    def __getitem__(self, idx: Any) -> tuple[Any, ...]:
        samples = (dataset[idx] for dataset in self.datasets)
        return tuple(chain(*(x if isinstance(x, list | tuple) else [x] for x in samples)))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ConcatDataset(Dataset[Any]):
    """One dataset after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _indexed(self, datasets)
        self.cumulative_sizes = list(accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> Any:
        if not -len(self) <= idx < len(self):
            raise error(IndexError, "ConcatDataset", f"{idx} is out of range for {len(self)}")
        part = bisect_right(self.cumulative_sizes, idx := idx % len(self))
        return self.datasets[part][idx - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1] if self.datasets else 0


class ChainDataset(IterableDataset[Any]):
    """One iterable dataset after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)

    def __iter__(self) -> Iterator[Any]:
        return chain(*self.datasets)


class Subset(Dataset[Any]):
    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> Any:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def over_arrays(dataset: Any) -> Any:
    """The same samples, as arrays where that is known to be safe. A tensor for each costs more."""
    if type(dataset) is TensorDataset:
        return TensorDataset(
            [x._on_host() if isinstance(x, Tensor) else x for x in dataset.tensors]
        )
    if type(dataset) is Subset:
        return Subset(over_arrays(dataset.dataset), dataset.indices)
    if type(dataset) in (ComposeDataset, ConcatDataset):
        return type(dataset)(map(over_arrays, dataset.datasets))
    return dataset


def seeded_permutation(count: int) -> list[int]:
    """It follows `paddle.seed`."""
    return np.random.default_rng(next_key()).permutation(count).tolist()


def random_split(dataset: Any, lengths: Sequence[float], generator: Any = None) -> list[Subset]:
    """`lengths` are counts, or fractions that add up to 1. As in Paddle, `generator` is unused."""
    total, counts = len(dataset), [int(x) for x in lengths]
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for k in range(total - sum(counts)):
            counts[k % len(counts)] += 1
    if sum(counts) != total or min(counts, default=0) < 0:
        raise error(ValueError, "random_split", f"cannot split {total} samples into {lengths}")
    order = seeded_permutation(total)
    return [Subset(dataset, order[a:b]) for a, b in pairwise(accumulate(counts, initial=0))]
