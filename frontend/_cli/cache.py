"""`oarlock cache`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from oarlock._cli.description import amount
from oarlock.compiler import cache_files


def show_or_clear(options: argparse.Namespace) -> Iterator[str]:
    if options.verb == "clear" and (stuck := cache_files.trim(0)):
        raise OSError(f"cannot delete {len(stuck)} of the entries, such as {stuck[0].path}")
    sizes, most = [entry.size for entry in cache_files.entries()], cache_files.limit()
    yield f"folder: {cache_files.folder()}"
    yield f"entries: {len(sizes)}"
    yield f"size: {amount(sum(sizes))} of at most {amount(most)}"
