"""Reads a program's file, in whichever of Paddle's two formats it is."""

from __future__ import annotations

import re
from functools import partial

from oarlock._formats.files import pdmodel, pir
from oarlock._formats.legacy import reader as legacy_reader
from oarlock._formats.opening import Freed
from oarlock._formats.reading import reader
from oarlock._formats.reading.model import Model

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_FIRST_BLOCK = b"\n"  # protobuf's tag for the first field


def read(data: bytes, suffix: str, freed: Freed = frozenset()) -> Model:
    """The contents decide, as people rename these files to suit their scripts."""
    if _JSON.match(data) or (suffix == ".json" and not data.startswith(_FIRST_BLOCK)):
        model = reader.read(pir.from_bytes(data), freed)
    else:
        model = legacy_reader.read(pdmodel.from_bytes(data), freed)
    model.reread = partial(read, data, suffix)
    return model
