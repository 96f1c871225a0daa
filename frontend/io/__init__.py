"""`paddle.io`."""

from oarlock._lazy import on_demand as _on_demand
from oarlock.io._collate import default_collate_fn
from oarlock.io._datasets import (
    ChainDataset,
    ComposeDataset,
    ConcatDataset,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    random_split,
)
from oarlock.io._loader import DataLoader
from oarlock.io._samplers import (
    BatchSampler,
    DistributedBatchSampler,
    RandomSampler,
    Sampler,
    SequenceSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)
from oarlock.io._workers import get_worker_info

__all__ = [
    "BatchSampler", "ChainDataset", "ComposeDataset", "ConcatDataset", "DataLoader", "Dataset",
    "DistributedBatchSampler", "IterableDataset", "RandomSampler", "Sampler", "SequenceSampler",
    "Subset", "SubsetRandomSampler", "TensorDataset", "WeightedRandomSampler", "dataloader",
    "default_collate_fn", "get_worker_info", "random_split",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
