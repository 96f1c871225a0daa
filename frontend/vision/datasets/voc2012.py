"""The segmentation task of PASCAL VOC 2012 (Everingham and others)."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.vision.datasets._published import Archive, Published, Transform

__all__ = ["VOC2012"]

VOC_URL = "https://dataset.bj.bcebos.com/voc/VOCtrainval_11-May-2012.tar"
VOC_MD5 = "6cd6e144f989b92b3379bac3b3de84fd"
_ROOT = "VOCdevkit/VOC2012"
# As in Paddle. The real test part has no published masks.
_PARTS = {"train": "trainval", "test": "train", "valid": "val"}


class VOC2012(Published):
    """A sample is an image, and a mask with each pixel's class. Only the image is transformed."""

    NAME, _MODES = "voc2012", tuple(_PARTS)

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        self.data_file = self._file(data_file, VOC_URL, VOC_MD5, download)
        self._archive = Archive(self.data_file, self._callee)
        listing = self._archive.read(f"{_ROOT}/ImageSets/Segmentation/{_PARTS[self.mode]}.txt")
        names = listing.decode("utf-8-sig").split()
        self.data = [f"{_ROOT}/JPEGImages/{name}.jpg" for name in names]
        self.labels = [f"{_ROOT}/SegmentationClass/{name}.png" for name in names]

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        image, mask = self._archive.image(self.data[idx]), self._archive.image(self.labels[idx])
        if self.backend == "cv2":
            image, mask = np.array(image), np.array(mask).astype(self.dtype)
        return self._finished(image), mask

    def __len__(self) -> int:
        return len(self.data)
