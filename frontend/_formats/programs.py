"""Reads a program's file, in whichever of Paddle's two formats it is."""

from __future__ import annotations

import re

from oarlock._formats import legacy_reader, pdmodel, pir, reader
from oarlock._formats.model import Model

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_FIRST_BLOCK = b"\n"  # protobuf's tag for the first field


def read(data: bytes, suffix: str) -> Model:
    """The contents decide, as people rename these files to suit their scripts."""
    if _JSON.match(data) or (suffix == ".json" and not data.startswith(_FIRST_BLOCK)):
        return reader.read(pir.from_bytes(data))
    return legacy_reader.read(pdmodel.from_bytes(data))
