"""Digits (LeCun, Cortes and Burges) and clothes (Xiao, Rasul and Vollgraf), in IDX files."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock.vision.datasets._published import Published, Transform, reading

__all__ = ["MNIST", "FashionMNIST"]


def _read_idx(path: str, rank: int, callee: str) -> np.ndarray:
    with reading(path, callee) as file:
        if (magic := file.read(4)) != bytes([0, 0, 8, rank]):
            kind = "labels" if rank == 1 else "images"
            raise ValueError(f"it starts with {magic!r}, unlike an IDX file of {kind}")
        shape = np.frombuffer(file.read(4 * rank), ">u4", rank).tolist()
        if len(data := file.read()) != math.prod(shape):
            raise ValueError(f"it has {len(data)} bytes for the shape {shape}")
    return np.frombuffer(data, np.uint8).reshape(shape)


class MNIST(Published):
    """A sample is a grey image, and a label of shape [1]."""

    NAME = "mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/mnist/"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TRAIN_IMAGE_MD5 = "f68b3c2dcbeaaa9fbdd348bbdeb94873"
    TRAIN_LABEL_MD5 = "d53e105ee54ea40749a09fcbcd1e9432"
    TEST_IMAGE_MD5 = "9fb629c4189551a2d022fa330f9573f3"
    TEST_LABEL_MD5 = "ec29112dd5afa0611ce80d1b7f02629c"

    def __init__(
        self,
        image_path: Any = None,
        label_path: Any = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)

        def file(given: Any, part: str) -> str:
            url, md5sum = (getattr(self, f"{mode.upper()}_{part}_{x}") for x in ("URL", "MD5"))
            return self._file(given, url, md5sum, download)

        self.image_path, self.label_path = file(image_path, "IMAGE"), file(label_path, "LABEL")
        images = _read_idx(self.image_path, 3, self._callee)
        labels = _read_idx(self.label_path, 1, self._callee)
        if len(images) != len(labels):
            text = f"{self.image_path} has {len(images)} images, but there are {len(labels)} labels"
            raise error(ValueError, self._callee, text)
        # Scripts cut and change these two lists.
        self._shape = images.shape[1:]
        self.images = list(images.reshape(-1, math.prod(self._shape)).astype(np.float32))
        self.labels = list(labels[:, None].astype(np.int64))

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        image = self._from_pixels(np.reshape(self.images[idx], self._shape).copy())
        return image, np.array(self.labels[idx], np.int64)

    def __len__(self) -> int:
        return len(self.labels)


class FashionMNIST(MNIST):
    """Ten kinds of clothes, in the form of MNIST."""

    NAME = "fashion-mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/fashion_mnist/"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TRAIN_IMAGE_MD5 = "8d4fb7e6c68d591d4c3dfef9ec88bf0d"
    TRAIN_LABEL_MD5 = "25c81989df183df01b3e8a0aad5dffbe"
    TEST_IMAGE_MD5 = "bef4ecab320f06d8554ea6380940ec79"
    TEST_LABEL_MD5 = "bb300cfdad3c16e7a12a480ee83cd310"
