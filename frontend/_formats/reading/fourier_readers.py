"""Reads Paddle's ops for Fourier transforms and frames."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock._formats.files.pir import Type
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.rows import Attributes, Row
from oarlock._static.graph import Node


def _whole(b: Builder, at: Attributes, x: Node, axes: Sequence[int]) -> Node:
    return b.call("fftn" if at["forward"] else "ifftn", x=x, axes=axes, norm=at["normalization"])


def _of_reals(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    if not at["onesided"]:
        return _whole(b, at, x, at["axes"])
    function = "rfftn" if at["forward"] else "ihfftn"
    return b.call(function, x=x, axes=at["axes"], norm=at["normalization"])


def _to_reals(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    """Only the last axis has its length in the file, so the others come first."""
    *others, last = at["axes"]
    half, length = _whole(b, at, x, others) if others else x, at["last_dim_size"] or None
    function = "hfft" if at["forward"] else "irfft"
    return b.call(function, x=half, n=length, axis=last, norm=at["normalization"])


FOURIER_ROWS: dict[str, Row] = {
    "fft_c2c": lambda b, at, y, x: _whole(b, at, x, at["axes"]),
    "fft_r2c": _of_reals,
    "fft_c2r": _to_reals,
    "overlap_add": lambda b, at, y, x: b.call(
        "overlap_add", x=x, hop_length=at["hop_length"], axis=at["axis"]
    ),
}
