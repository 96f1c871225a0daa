"""The `.oar` file: a header, a manifest in JSON, and then code and weights.

`docs/artifacts.md` specifies it. What one release has written, every later one must read.
"""

from __future__ import annotations

import hashlib
import json
import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oarlock.runtime.artifact import Signature
from oarlock.runtime.files import LFS_COMPLAINT, is_lfs_pointer, write_atomically

MAGIC = b"\x89OAR\r\n\x1a\n"  # a transfer as text would change it
VERSION = 4
# Of a signature, each with the version that brought it. They are left out when they are empty.
_LATER_KEYS = {"late_symbols": 2, "cells": 2, "late_results": 2, "kept_bytes": 3}
_LATER_KEYS |= {"host_calls": 4, "pauses": 4}
_ALIGNMENT = 64
# The magic, the version, and the lengths of the file and of the manifest. The checksum follows.
_FIELDS = struct.Struct("<8sQQQ")
_HEADER_BYTES = _FIELDS.size + 32


class Tensor(NamedTuple):
    name: str
    dtype: str  # Paddle's name for it
    shape: tuple[int, ...]  # -1 where it is open

    @property
    def storage(self) -> np.dtype[Any]:
        return np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype)

    @property
    def type(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@dataclass(frozen=True)
class Variant:
    """Code that holds for the sizes that its signature binds."""

    signature: Signature
    code: bytes
    conditions: list[str]  # each of the signature's guards, in words
    shortcut: bool  # a later variant holds for the same sizes, but is slower


@dataclass(frozen=True)
class Build:
    """The code for one target."""

    name: str
    device: str
    needs: dict[str, Any]  # what the code assumes of the machine and of the runtime
    pool_code: bytes
    variants: list[Variant]


@dataclass(frozen=True)
class Contents:
    producer: str
    feeds: list[Tensor]
    fetches: list[Tensor]
    weights: list[tuple[Tensor, np.ndarray]]
    arguments: list[tuple[str, int]]  # of every variant: which "feed", "weight" or "random" key
    builds: list[Build]
    mapping: mmap.mmap | None = None  # of the file that this was read from

    @property
    def version(self) -> int:
        """The oldest that can hold this, so that earlier releases run what they are able to."""
        signatures = [variant.signature for build in self.builds for variant in build.variants]
        asserts = any("sizes" in check for x in signatures for check in x.checks)
        used = (since for key, since in _LATER_KEYS.items() for x in signatures if getattr(x, key))
        return max([2 if asserts else 1, *used])


def write(path: Path, contents: Contents) -> None:
    """The weights must be dense."""
    data: list[bytes | memoryview] = []
    end = 0

    def stored(block: bytes | memoryview) -> list[int]:
        nonlocal end
        padding = -end % _ALIGNMENT
        data.extend([bytes(padding), block])
        end += padding + len(block)
        return [end - len(block), len(block)]

    def variant(one: Variant) -> dict[str, Any]:
        signature = {k: x for k, x in asdict(one.signature).items() if x or k not in _LATER_KEYS}
        return vars(one) | {"signature": signature, "code": stored(one.code)}

    def build(one: Build) -> dict[str, Any]:
        variants = list(map(variant, one.variants))
        return vars(one) | {"pool_code": stored(one.pool_code), "variants": variants}

    entries = {
        "producer": contents.producer,
        "feeds": [tensor._asdict() for tensor in contents.feeds],
        "fetches": [tensor._asdict() for tensor in contents.fetches],
        "arguments": contents.arguments,
        "targets": list(map(build, contents.builds)),
        "weights": [
            tensor._asdict() | {"data": stored(array.reshape(-1).view(np.uint8).data)}
            for tensor, array in contents.weights
        ],
    }
    manifest = json.dumps(entries, separators=(",", ":")).encode()
    manifest += b" " * (-len(manifest) % _ALIGNMENT)
    fields = _FIELDS.pack(
        MAGIC, contents.version, _HEADER_BYTES + len(manifest) + end, len(manifest)
    )
    write_atomically(path, [fields, _checksum(fields, manifest, *data), manifest, *data])


def _checksum(*blocks: bytes | memoryview) -> bytes:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.digest()


def read(path: str | os.PathLike[str]) -> Contents:
    """The weights are read-only views of the mapped file. A ValueError gives only the cause."""
    with open(os.fspath(path), "rb") as file:
        if not file.seekable():
            raise ValueError("it is a pipe, but an artifact is mapped and so has to be a file")
        header = file.read(_HEADER_BYTES)
        start = _HEADER_BYTES + _manifest_bytes(header, os.fstat(file.fileno()).st_size)
        whole = memoryview(mapping := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if _checksum(header[: _FIELDS.size], whole[_HEADER_BYTES:]) != header[_FIELDS.size :]:
        raise ValueError("it is damaged: its checksum is wrong")
    with blaming_manifest(ValueError):
        return _contents(json.loads(bytes(whole[_HEADER_BYTES:start])), whole[start:], mapping)


@contextmanager
def blaming_manifest(*others: type[Exception]) -> Iterator[None]:
    """For code that takes the manifest's entries to be there, and to have their types."""
    faults: tuple[type[Exception], ...] = (AttributeError, LookupError, RecursionError, TypeError)
    try:
        yield
    except faults + others as problem:
        raise ValueError(f"its manifest is not valid: {problem!r}") from None


def _manifest_bytes(header: bytes, actual: int) -> int:
    if not header:
        raise ValueError("it is empty")
    if is_lfs_pointer(header):
        raise ValueError(LFS_COMPLAINT)
    if not MAGIC.startswith(header[: len(MAGIC)]):
        if header[1:4] == MAGIC[1:4]:
            raise ValueError("it is damaged, as if it had been copied as text")
        raise ValueError("it is not an Oarlock artifact; `oarlock compile` makes one")
    if len(header) < _HEADER_BYTES:
        raise ValueError(f"it is truncated: {len(header)} bytes are less than a header")
    _, version, length, manifest = _FIELDS.unpack_from(header)
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, but this Oarlock reads only up to version "
            f"{VERSION}: it needs a newer release"
        )
    if actual < length:
        raise ValueError(f"it is truncated: it has {actual} of its {length} bytes")
    if actual > length:
        raise ValueError(f"it is damaged: it has {actual} bytes, but should end after {length}")
    return manifest


def _contents(manifest: dict[str, Any], data: memoryview, mapping: mmap.mmap) -> Contents:
    def block(offset: int, length: int) -> memoryview:
        if not 0 <= offset <= offset + length <= len(data):
            raise ValueError("a block lies outside the file")
        return data[offset : offset + length]

    def tensor(entry: dict[str, Any]) -> Tensor:
        return Tensor(entry["name"], entry["dtype"], tuple(entry["shape"]))

    def weight(entry: dict[str, Any]) -> tuple[Tensor, np.ndarray]:
        declared = tensor(entry)
        array = np.frombuffer(block(*entry["data"]), declared.storage)
        return declared, array.reshape(declared.shape)

    def variant(entry: dict[str, Any]) -> Variant:
        signature, code = Signature(**entry["signature"]), bytes(block(*entry["code"]))
        return Variant(signature, code, entry["conditions"], entry["shortcut"])

    def build(entry: dict[str, Any]) -> Build:
        pool_code, variants = bytes(block(*entry["pool_code"])), map(variant, entry["variants"])
        return Build(entry["name"], entry["device"], entry["needs"], pool_code, list(variants))

    return Contents(
        manifest["producer"],
        list(map(tensor, manifest["feeds"])),
        list(map(tensor, manifest["fetches"])),
        list(map(weight, manifest["weights"])),
        [(source, position) for source, position in manifest["arguments"]],
        list(map(build, manifest["targets"])),
        mapping,
    )
