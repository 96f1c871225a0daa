"""The cache's folder, which any number of processes share with no lock.

Each key has a subfolder of entries. An entry appears whole or not at all, and may vanish at any
time, so every fault of the disk is just a miss. So is a damaged entry.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from oarlock.runtime.files import write_atomically
from oarlock.runtime.log import COMPILES, log, whole_number

_BLOCK = 4096  # bytes that a file takes at a time
_SEAL_BYTES = 32  # the checksum with which an entry starts
_SLACK = 8  # one part in so many of the limit may be written between two trims
# It grows by a byte for each block that any process writes, which spares them reading the folder.
_TALLY = "oarlock-tally"
# The folder may hold the user's files too. Drafts are left behind by a killed process.
_KEY, _ENTRY = re.compile(r"[0-9a-f]{32}"), re.compile(r"[0-9a-f]{32}(\.bin)?|\.[0-9a-f]{16}\.tmp")


class Entry(NamedTuple):
    used: int  # when it was last read or written
    size: int
    path: Path


def folder() -> Path:
    """It may be in a home that does not exist, as in a container, which is an OSError."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "oarlock")
    try:
        return Path(os.environ.get("OARLOCK_CACHE_DIR") or default).expanduser()
    except RuntimeError:
        raise OSError("there is no home folder for the cache; set OARLOCK_CACHE_DIR") from None


def limit() -> int:
    return whole_number("OARLOCK_CACHE_MIB", 2048, 1, 1 << 30) << 20


def read(key: str) -> Iterator[bytes]:
    try:
        paths = _children(folder() / key, _ENTRY)
    except OSError:
        return
    for path in (path for path in paths if path.suffix != ".tmp"):
        with suppress(OSError):
            with path.open("rb") as file:
                seal, data = file.read(_SEAL_BYTES), file.read()
            if seal != _seal(key, data):
                log.log(COMPILES, "passing over %s: its checksum is wrong", path)
                continue
            with suppress(OSError):  # a read-only cache still serves
                os.utime(path)
            yield data


def write(key: str, name: str, data: bytes) -> None:
    most = limit()
    try:
        write_atomically(folder() / key / name, [_seal(key, data), data], durable=False)
        if _is_due(_footprint(_SEAL_BYTES + len(data)), most // _SLACK):
            trim(most - most // _SLACK)
    except OSError as error:
        log.log(COMPILES, "cannot write to the cache: %s", error)


def _seal(key: str, data: bytes) -> bytes:
    """It covers the key, as a whole entry in the wrong place would run another program's code."""
    digest = hashlib.sha256(key.encode())
    digest.update(data)
    return digest.digest()


def _is_due(size: int, allowance: int) -> bool:
    """Counts bytes that were written, and says whether it is time for a trim."""
    try:
        with (folder() / _TALLY).open("ab") as tally:
            tally.write(bytes(size // _BLOCK))
            if tally.tell() * _BLOCK < allowance:
                return False
            tally.truncate(0)
    except OSError as error:  # it may be another user's
        log.log(COMPILES, "cannot count the cache's growth: %s", error)
    return True


def entries() -> list[Entry]:
    found = []
    for path in (x for key in _children(folder(), _KEY) for x in _children(key, _ENTRY)):
        with suppress(OSError):
            status = path.stat()
            found.append(Entry(status.st_mtime_ns, _footprint(status.st_size), path))
    return found


def trim(most: int) -> list[Entry]:
    """Deletes what was used longest ago, down to that many bytes. Returns what would not go."""
    found, stuck = sorted(entries(), reverse=True), []
    excess = sum(entry.size for entry in found) - most
    while excess > 0:
        entry = found.pop()
        excess -= entry.size
        try:
            entry.path.unlink(missing_ok=True)
        except OSError:
            stuck.append(entry)
        with suppress(OSError):  # it has other entries
            entry.path.parent.rmdir()
    return stuck


def _footprint(size: int) -> int:
    """With a block for its subfolder."""
    return (-(-size // _BLOCK) + 1) * _BLOCK


def _children(parent: Path, pattern: re.Pattern[str]) -> list[Path]:
    try:
        return [parent / name for name in sorted(os.listdir(parent)) if pattern.fullmatch(name)]
    except OSError:
        return []
