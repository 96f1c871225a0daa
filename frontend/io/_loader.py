"""`DataLoader`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any, Self

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._eager.tensor import Tensor
from oarlock._ops.creation import from_array
from oarlock._static.scope import holding
from oarlock.io._collate import default_collate_fn
from oarlock.io._datasets import IterableDataset, over_arrays
from oarlock.io._samplers import BatchSampler, checked_count, grouped
from oarlock.io._workers import Workers


def _mapped(batch: Any, change: Callable[[np.ndarray], Any]) -> Any:
    """Changes the tensors and the arrays of numbers. As in Paddle, tuples become lists."""
    if isinstance(batch, Tensor):
        return change(batch._on_host())
    if isinstance(batch, np.ndarray):
        return change(batch) if batch.dtype.kind in "biufc" else batch
    if isinstance(batch, Mapping):
        return {key: _mapped(x, change) for key, x in batch.items()}
    return [_mapped(x, change) for x in batch] if isinstance(batch, list | tuple) else batch


class _Reader:
    """Makes the batches, in a worker or without one. It must not keep its loader alive."""

    def __init__(self, loader: DataLoader) -> None:
        self._dataset, self._size = loader.dataset, loader.batch_size
        self._drop_last, self._is_batched = loader.drop_last, loader.auto_collate_batch
        default = default_collate_fn if self._is_batched else lambda sample: sample
        self._collate = loader.collate_fn or default
        if self._collate is default_collate_fn:
            self._dataset = over_arrays(self._dataset)
        self._pass: tuple[int, Iterator[Any]] = -1, iter(())

    def indexed(self, indices: Any) -> Any:
        dataset = self._dataset
        return self._collate(
            [dataset[k] for k in indices] if self._is_batched else dataset[indices]
        )

    def streamed(self) -> Iterator[Any]:
        samples = self._dataset
        groups = grouped(samples, self._size, self._drop_last) if self._size else samples
        return (self._collate(group) for group in groups)

    def answer(self, task: tuple[int, Any]) -> list[Any]:
        """A list of one batch, or of none at the end of a stream."""
        epoch, indices = task
        if not isinstance(self._dataset, IterableDataset):
            return _mapped([self.indexed(indices)], np.asarray)
        if self._pass[0] != epoch:
            self._pass = epoch, self.streamed()
        return _mapped(list(islice(self._pass[1], 1)), np.asarray)


class _Epoch:
    """An iterator with a length, for progress bars."""

    def __init__(self, loader: DataLoader, batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._loader._delivered(next(self._batches))

    def __len__(self) -> int:
        return len(self._loader)


class DataLoader:
    """Batches of tensors, in the sampler's order however many workers make them.

    `use_buffer_reader`, `reader_buffer_size` and `use_shared_memory` have no effect.
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Any] | None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        self._is_stream = isinstance(dataset, IterableDataset)
        places = places if isinstance(places, list | tuple) else [places]
        refusals = {
            "batch_sampler takes the place of batch_size, shuffle and drop_last": (
                batch_sampler is not None and (batch_size not in (1, None) or shuffle or drop_last)
            ),
            "an IterableDataset has no indices to shuffle or to sample": (
                self._is_stream and (shuffle or batch_sampler is not None)
            ),
            "return_list=False needs a feed_list": not (
                process.dynamic or return_list or feed_list
            ),
            f"the timeout is negative: {timeout}": timeout < 0,
            "it loads for one place only": len(set(places)) != 1,
        }
        for text in (text for text, applies in refusals.items() if applies):
            raise error(ValueError, "DataLoader", text)
        self.auto_collate_batch = batch_size is not None or batch_sampler is not None
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_size = checked_count(self, "batch_size", batch_size)
        if batch_size is not None and not self._is_stream:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)
        self.dataset, self.batch_sampler, self.collate_fn = dataset, batch_sampler, collate_fn
        self.batch_size, self.drop_last, self._shuffle = batch_size, drop_last, shuffle
        self.feed_list, self.return_list, self._place = feed_list, return_list, places[0]
        self.num_workers = checked_count(self, "num_workers", num_workers, least=0)
        self.prefetch_factor = checked_count(self, "prefetch_factor", prefetch_factor)
        self.timeout, self.worker_init_fn = timeout, worker_init_fn
        self._persistent, self._epochs = persistent_workers, 0
        self._idle: Workers | None = None

    def __len__(self) -> int:
        if self._is_stream:  # a TypeError, which `list` forgives
            raise error(TypeError, "DataLoader", "an IterableDataset has no length")
        return len(self.batch_sampler if self.auto_collate_batch else self.dataset)

    def __iter__(self) -> _Epoch:
        reader = _Reader(self)
        if self.num_workers:
            return _Epoch(self, self._from_workers(reader))
        if self._is_stream:
            return _Epoch(self, reader.streamed())
        return _Epoch(self, (reader.indexed(indices) for indices in self._indices()))

    __call__ = __iter__

    def _indices(self) -> Iterator[Any]:
        if self._is_stream:
            return cycle([None])
        if self.auto_collate_batch:
            return iter(self.batch_sampler)
        return (index for (index,) in BatchSampler(self.dataset, shuffle=self._shuffle))

    def _from_workers(self, reader: _Reader) -> Iterator[Any]:
        """Workers take turns. Only those that have finished an epoch persist."""
        start = self.worker_init_fn or (lambda number: None)
        workers = self._idle or Workers(self.num_workers, self.dataset, reader.answer, start)
        self._idle, self._epochs = None, self._epochs + 1
        epoch, tasks, waiting = self._epochs, self._indices(), deque[int]()

        def assign(number: int) -> None:
            for indices in islice(tasks, 1):
                workers.send(number, (epoch, indices))
                waiting.append(number)

        try:
            for number in [*range(self.num_workers)] * self.prefetch_factor:
                assign(number)
            while waiting:
                for batch in workers.receive(number := waiting.popleft(), self.timeout):
                    assign(number)
                    yield batch
            if self._persistent:
                self._idle = workers
        finally:
            if self._idle is not workers:
                workers.close()

    def _delivered(self, batch: Any) -> Any:
        def tensor(array: np.ndarray) -> Any:
            array = own_array(array, None, "DataLoader")
            return from_array(array, self._place) if process.dynamic else holding(array)

        batch = _mapped(batch, tensor)
        if process.dynamic or self.return_list:
            return batch
        fields = list(batch.values()) if isinstance(batch, dict) else batch
        fields = fields if isinstance(fields, list) else [fields]
        names = [variable.name for variable in self.feed_list or ()]
        if len(names) != len(fields):
            text = f"a batch has {len(fields)} fields, but feed_list is {names}"
            raise error(ValueError, "DataLoader", text)
        return [dict(zip(names, fields, strict=True))]
