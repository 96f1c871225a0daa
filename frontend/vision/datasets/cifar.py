"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009): pickled batches in a tar."""

from __future__ import annotations

import posixpath
from typing import Any

import numpy as np

from oarlock._formats.files import pickles
from oarlock.vision.datasets._published import Published, Transform, members, reading

__all__ = ["Cifar10", "Cifar100"]

URL_PREFIX = "https://dataset.bj.bcebos.com/cifar/"
CIFAR10_URL = URL_PREFIX + "cifar-10-python.tar.gz"
CIFAR100_URL = URL_PREFIX + "cifar-100-python.tar.gz"
CIFAR10_MD5 = "c58f30108f718f92721af3b95e74349a"
CIFAR100_MD5 = "eb9058c3a382ffc7106e4002c42a8d85"
_SHAPE = (3, 32, 32)


def _samples(file: Any) -> list[tuple[np.ndarray, int]]:
    """Python 2 wrote the keys of the published files, which come as text. A copy's are bytes."""
    batch = {k.decode() if isinstance(k, bytes) else k: x for k, x in pickles.read(file).items()}
    labels = batch["labels" if "labels" in batch else "fine_labels"]
    rows = np.array(batch["data"]).reshape(len(labels), np.prod(_SHAPE))
    return list(zip(rows, map(int, labels), strict=True))


class Cifar10(Published):
    """A sample is an RGB image of 32 by 32, and a 0-d label."""

    NAME = "cifar"
    _BATCHES = {"train": "data_batch", "test": "test_batch"}

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        self.data_file = self._file(data_file, *self._source(), download)
        wanted = self._BATCHES[self.mode]
        with reading(self.data_file, self._callee) as file:
            batches = {
                name: _samples(contents)
                for name, _, contents in members(file)
                if posixpath.basename(name).startswith(wanted)
            }
            if not batches:
                raise ValueError(f"it has no file called {wanted}")
        self.data = [sample for name in sorted(batches) for sample in batches[name]]

    def _source(self) -> tuple[str, str]:
        return CIFAR10_URL, CIFAR10_MD5

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        row, label = self.data[idx]
        pixels = np.reshape(row, _SHAPE).transpose(1, 2, 0).copy()
        return self._from_pixels(pixels), np.array(label, np.int64)

    def __len__(self) -> int:
        return len(self.data)


class Cifar100(Cifar10):
    """The labels are the hundred fine ones."""

    _BATCHES = {"train": "train", "test": "test"}

    def _source(self) -> tuple[str, str]:
        return CIFAR100_URL, CIFAR100_MD5
