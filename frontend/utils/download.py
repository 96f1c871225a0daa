"""`paddle.utils.download`: files that are fetched once, into the folders where Paddle has them."""

from __future__ import annotations

import hashlib
import os
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path
from urllib.parse import urlsplit

from oarlock._core.lines import error

__all__ = ["get_weights_path_from_url"]

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
_PATIENCE = 60  # seconds of silence from the server


def _has_checksum(path: Path, md5sum: str | None) -> bool:
    if md5sum is None:
        return True
    with path.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return found.hexdigest() == md5sum.lower()


def _place_of(url: str, folder: str | os.PathLike[str], callee: str) -> Path:
    parts = urlsplit(url) if isinstance(url, str) else urlsplit("")
    name = parts.path.rpartition("/")[2]
    if parts.scheme not in ("http", "https") or name in ("", ".", ".."):
        raise error(ValueError, callee, f"{url!r} is not the http or https address of a file")
    return Path(folder, name).expanduser()


def _download(url: str, path: Path, md5sum: str | None, callee: str) -> None:
    """The file gets its name only once it is whole and checked."""
    import pooch

    checksum = None if md5sum is None else f"md5:{md5sum}"
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=_PATIENCE)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as drafts:
            os.replace(pooch.retrieve(url, checksum, path.name, drafts, None, downloader), path)
    except (OSError, ValueError) as problem:
        text = f"cannot download {url} to {path}: {problem}"
        if path.is_file() and not _has_checksum(path, md5sum):
            text += "; the copy that is there has the wrong checksum"
        raise error(RuntimeError, callee, text) from None


def _fetched(
    url: str, folder: str | os.PathLike[str], md5sum: str | None, callee: str, download: bool = True
) -> Path:
    """The folder's copy of the file, which is downloaded if it is absent or damaged."""
    path = _place_of(url, folder, callee)
    if not (path.is_file() and _has_checksum(path, md5sum)):
        if not download:
            state = "has the wrong checksum" if path.is_file() else "does not exist"
            text = f"{path} {state}; give the path of a copy, or download=True"
            raise error(AssertionError, callee, text)
        _download(url, path, md5sum, callee)
    return path


def _extract(archive: Path, folder: str) -> None:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")  # which refuses whatever leads outside
    else:
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(folder)  # which drops `..` and roots from the names


def _unpacked(archive: Path, callee: str) -> Path:
    """Beside the archive: its only entry, or else a folder of its name. Nothing is overwritten."""
    with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".") as drafts:
        os.mkdir(draft := os.path.join(drafts, archive.stem))
        try:
            _extract(archive, draft)
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as problem:
            raise error(ValueError, callee, f"cannot unpack {archive}: {problem}") from None
        entries = list(Path(draft).iterdir())
        top = entries[0] if len(entries) == 1 else Path(draft)
        if not (target := archive.with_name(top.name)).exists():
            top.rename(target)
    return target


def get_path_from_url(
    url: str,
    root_dir: str | os.PathLike[str],
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """The path of the file in `root_dir`, or of what it holds if it is a tar or zip archive.

    Without `check_exist` it is downloaded anew. `method` is a hint.
    """
    callee = "get_path_from_url"
    if check_exist:
        path = _fetched(url, root_dir, md5sum, callee)
    else:
        _download(url, path := _place_of(url, root_dir, callee), md5sum, callee)
    is_archive = decompress and (tarfile.is_tarfile(path) or zipfile.is_zipfile(path))
    return str(_unpacked(path, callee) if is_archive else path)


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """The path of the file in Paddle's cache of weights, where it is downloaded if need be."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)
