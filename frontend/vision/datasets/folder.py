"""Datasets of the files under a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock._core.dtypes import get_default_dtype
from oarlock._core.lines import error
from oarlock._formats.locating import as_path, at_home
from oarlock.io import Dataset
from oarlock.vision.image import _as_bgr, _decoded, get_image_backend

__all__ = ["DatasetFolder", "ImageFolder"]

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_Function = Callable[[Any], Any] | None


def has_valid_extension(filename: str, extensions: Sequence[str]) -> bool:
    endings = [extensions] if isinstance(extensions, str) else extensions
    return filename.lower().endswith(tuple(x.lower() for x in endings))


def pil_loader(path: str) -> Any:
    return _decoded(path, path, "pil_loader").convert("RGB")


def cv2_loader(path: str) -> np.ndarray:
    """An array of red, green and blue."""
    return _as_bgr(_decoded(path, path, "cv2_loader"))[..., ::-1].copy()


def default_loader(path: str) -> Any:
    return cv2_loader(path) if get_image_backend() == "cv2" else pil_loader(path)


class _Folder(Dataset[Any]):
    samples: list[Any]

    def __init__(
        self,
        root: Any,
        loader: _Function = None,
        extensions: Sequence[str] | None = None,
        transform: _Function = None,
        is_valid_file: _Function = None,
    ) -> None:
        callee = type(self).__name__
        self.root, self.loader, self.transform = root, loader or default_loader, transform
        if extensions is None and is_valid_file is None:
            extensions = IMG_EXTENSIONS
        self.extensions, self.dtype = extensions, get_default_dtype()

        def files(folder: str) -> list[str]:
            paths = [
                os.path.join(parent, name)
                for parent, _, names in sorted(os.walk(folder, followlinks=True))
                for name in sorted(names)
                if not name.startswith("._")  # macOS adds such a twin of each file
            ]
            paths = [x for x in paths if extensions is None or has_valid_extension(x, extensions)]
            return [x for x in paths if is_valid_file is None or is_valid_file(x)]

        self._find(at_home(as_path(root, callee)), files)
        if not self.samples:
            wanted = "valid file" if extensions is None else f"file that ends in {extensions}"
            raise error(RuntimeError, callee, f"found no {wanted} in the folders of {root}")

    def _find(self, root: str, files: Callable[[str], list[str]]) -> None:
        raise NotImplementedError

    def _loaded(self, path: str) -> Any:
        sample = self.loader(path)
        return sample if self.transform is None else self.transform(sample)

    def __len__(self) -> int:
        return len(self.samples)


class DatasetFolder(_Folder):
    """Each subfolder is a class. A sample is a loaded file, and the number of its class."""

    def _find(self, root: str, files: Callable[[str], list[str]]) -> None:
        self.classes, self.class_to_idx = self._find_classes(root)
        self.samples = [
            (path, number)
            for name, number in sorted(self.class_to_idx.items())
            for path in files(os.path.join(root, name))
        ]
        self.targets = [number for _, number in self.samples]

    def _find_classes(self, dir: str) -> tuple[list[str], dict[str, int]]:
        """Subclasses override this."""
        classes = sorted(entry.name for entry in os.scandir(dir) if entry.is_dir())
        return classes, {name: number for number, name in enumerate(classes)}

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, target = self.samples[index]
        return self._loaded(path), target


class ImageFolder(_Folder):
    """A sample is a list of one loaded file, from any depth, with no label."""

    def _find(self, root: str, files: Callable[[str], list[str]]) -> None:
        self.samples = files(root)

    def __getitem__(self, index: int) -> list[Any]:
        return [self._loaded(self.samples[index])]
