"""Oxford's 102 flowers (Nilsback and Zisserman, 2008)."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.vision.datasets._published import Archive, Published, Transform, reading

__all__ = ["Flowers"]

_PREFIX = "http://paddlemodels.bj.bcebos.com/flowers/"
DATA_URL, DATA_MD5 = _PREFIX + "102flowers.tgz", "52808999861908f626f3c1f4e79d11fa"
LABEL_URL, LABEL_MD5 = _PREFIX + "imagelabels.mat", "e0620be6f572b9609742df49c70aed4d"
SETID_URL, SETID_MD5 = _PREFIX + "setid.mat", "a5357ecc9cb78c4bef273ce3793fc85c"
# As in Paddle, training gets the largest part, which its authors meant for testing.
_PARTS = {"train": "tstid", "test": "trnid", "valid": "valid"}


def _vector(path: str, name: str, callee: str) -> np.ndarray:
    from scipy.io import loadmat

    with reading(path, callee) as file:
        return loadmat(file)[name][0]


class Flowers(Published):
    """A sample is an image, and a label of shape [1] that counts from 1."""

    NAME, _MODES = "flowers", tuple(_PARTS)

    def __init__(
        self,
        data_file: Any = None,
        label_file: Any = None,
        setid_file: Any = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        data_file = self._file(data_file, DATA_URL, DATA_MD5, download)
        label_file = self._file(label_file, LABEL_URL, LABEL_MD5, download)
        setid_file = self._file(setid_file, SETID_URL, SETID_MD5, download)
        self.labels = _vector(label_file, "labels", self._callee)
        self.indexes = _vector(setid_file, _PARTS[self.mode], self._callee)
        self._archive = Archive(data_file, self._callee)

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        number = int(self.indexes[idx])
        image = self._archive.image(f"jpg/image_{number:05}.jpg")
        image = self._finished(image if self.backend == "pil" else np.array(image))
        return image, np.array([self.labels[number - 1]], np.int64)

    def __len__(self) -> int:
        return len(self.indexes)
