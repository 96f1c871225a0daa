"""What the published datasets share: finding their files, and reading them with care."""

from __future__ import annotations

import gzip
import io
import os
import posixpath
import shutil
import tarfile
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from oarlock._core.dtypes import get_default_dtype
from oarlock._core.lines import error
from oarlock._formats.files import pickles
from oarlock._formats.locating import as_path, at_home
from oarlock.io import Dataset
from oarlock.runtime.files import LFS_COMPLAINT, is_lfs_pointer
from oarlock.utils.download import _fetched
from oarlock.vision.image import _chosen, _decoded

DATA_HOME = os.path.expanduser("~/.cache/paddle/dataset")
Transform = Callable[[Any], Any] | None


class Published(Dataset[tuple[Any, Any]]):
    NAME: str  # of its folder in the cache
    _MODES: tuple[str, ...] = ("train", "test")

    def __init__(self, mode: str, transform: Transform, backend: str | None) -> None:
        self._callee = type(self).__name__
        if not isinstance(mode, str) or mode.lower() not in self._MODES:
            text = f"the mode must be one of {self._MODES}, but is {mode!r}"
            raise error(AssertionError, self._callee, text)
        self.mode, self.transform, self.dtype = mode.lower(), transform, get_default_dtype()
        self.backend = _chosen(backend, self._callee, ("pil", "cv2"))

    def _file(self, given: Any, url: str, md5sum: str, download: bool) -> str:
        if given is None:
            return str(_fetched(url, Path(DATA_HOME, self.NAME), md5sum, self._callee, download))
        if not os.path.isfile(path := at_home(as_path(given, self._callee))):
            raise error(FileNotFoundError, self._callee, f"there is no file {path}")
        return path

    def _finished(self, image: Any) -> Any:
        """Takes the image in the backend's form."""
        image = image if self.transform is None else self.transform(image)
        return image if self.backend == "pil" else image.astype(self.dtype)

    def _from_pixels(self, pixels: np.ndarray) -> Any:
        from PIL import Image

        is_pillow = self.backend == "pil"
        return self._finished(Image.fromarray(pixels.astype(np.uint8)) if is_pillow else pixels)


@contextmanager
def reading(path: str, callee: str) -> Iterator[Any]:
    """The file's contents. Browsers and `gunzip` take the compression off, so it may be."""
    with open(path, "rb") as file:
        if is_lfs_pointer(head := file.peek()):
            raise error(ValueError, callee, f"cannot read {path}: {LFS_COMPLAINT}")
        try:
            yield gzip.GzipFile(fileobj=file) if head.startswith(b"\x1f\x8b") else file
        except pickles.Refused as name:
            text = f"{path} asks for {name}, which is refused: a dataset holds data only"
            raise error(ValueError, callee, text) from None
        except Exception as problem:  # no reader documents all that damage makes it raise
            cause = f"{type(problem).__name__}: {problem}"
            text = f"{path} is damaged, or is not this dataset's ({cause})"
            raise error(ValueError, callee, text) from None


def members(file: Any) -> Iterator[tuple[str, tarfile.TarInfo, Any]]:
    """The name, header and contents of each plain file in a tar. No name is used as a path."""
    with tarfile.open(fileobj=file, mode="r:") as tar:
        for member in tar:
            name = posixpath.normpath(member.name)
            # macOS adds a `._` twin of each file.
            if member.isfile() and not posixpath.basename(name).startswith("._"):
                yield name, member, tar.extractfile(member)
    # A tar that is cut between two files looks whole, but for its closing zeros.
    if not file.read(1):
        raise EOFError("the archive ends too soon")
    while file.read(1 << 20):  # gzip checks its sum at the end
        pass


class Archive:
    """The files of a tar, in any order and from any worker. Nothing is extracted.

    A compressed tar cannot be read from the middle, so it is first inflated to a nameless file.
    """

    def __init__(self, path: str, callee: str) -> None:
        self._path, self._callee = path, callee
        with reading(path, callee) as file:
            inflates = isinstance(file, gzip.GzipFile)
            plain: IO[bytes] = tempfile.TemporaryFile() if inflates else open(path, "rb")  # noqa: SIM115
            weakref.finalize(self, plain.close)
            if inflates:
                shutil.copyfileobj(file, plain)
                plain.seek(0)
            self._file = plain
            self._spans = {name: (x.size, x.offset_data) for name, x, _ in members(plain)}

    def __reduce__(self) -> tuple[Any, ...]:
        return Archive, (self._path, self._callee)

    def read(self, name: str) -> bytes:
        if name not in self._spans:
            raise error(ValueError, self._callee, f"{self._path} has no file {name}")
        return os.pread(self._file.fileno(), *self._spans[name])  # forked workers share the offset

    def image(self, name: str) -> Any:
        label = f"{name} in {self._path}"
        return _decoded(io.BytesIO(self.read(name)), label, self._callee)
