"""Writes the primitives of complex numbers, and Fourier transforms, as Paddle's ops."""

from __future__ import annotations

from typing import Any

from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.emitter import Emitted, Emitter
from oarlock._formats.writing.index_writers import ROWS  # with its scatter, which is wrapped
from oarlock._formats.writing.primitive_writers import HOST_ROWS, Row, plain
from oarlock._ops.fourier import NORMS
from oarlock.dialects.sizes import Shape


def _part_by_part(row: Row) -> Row:
    """For a linear primitive whose op has no complex kernel in Paddle."""

    def split(
        out: Emitter, size: Any, op: Any, y: Type, /, *operands: Emitted, **how: Any
    ) -> Emitted:
        if not y.dtype.is_complex:
            return row(out, size, op, y, *operands, **how)

        def part(name: str) -> Emitted:
            taken = (out.part(name, x) if x.dtype.is_complex else x for x in operands)
            return row(out, size, op, Type(y.dtype.real_type, y.shape), *taken, **how)

        return out.emit("complex", [part("real"), part("imag")], y)

    return split


def _direction(axes: Shape, inverse: bool, roots: int) -> dict[str, Any]:
    norm = NORMS[2 - roots if inverse else roots]
    return {"axes": Attribute("i64", axes), "normalization": norm, "forward": not inverse}


def _fft(out: Emitter, y: Type, x: Emitted, **how: Any) -> Emitted:
    if x.dtype.is_complex:
        return out.emit("fft_c2c", [x], y, **_direction(**how))
    return out.emit("fft_r2c", [x], y, **_direction(**how), onesided=False)


def _fft_of_reals(out: Emitter, y: Type, x: Emitted, **how: Any) -> Emitted:
    return out.emit("fft_r2c", [x], y, **_direction(**how), onesided=True)


def _fft_to_reals(out: Emitter, y: Type, x: Emitted, shape: Shape, **how: Any) -> Emitted:
    """The length is an attribute, in which 0 stands for the even one."""
    length = shape[how["axes"][-1]]
    if not isinstance(length, int) and length != 2 * (length // 2):
        raise NotImplementedError("needs a fixed length for the real signal of half a spectrum")
    fixed = Attribute("i64", length if isinstance(length, int) else 0)
    return out.emit("fft_c2r", [x], y, **_direction(**how), last_dim_size=fixed)


def _only(row: Row) -> Any:
    return lambda out, types, x, **how: [row(out, *types, x, **how)]


ROWS.update({name: plain(name) for name in ("complex", "real", "imag", "conj")})
ROWS.update(
    {name: _part_by_part(ROWS[name]) for name in ("gather", "scatter", "scatter_add", "pad")}
)
HOST_ROWS.update(
    fft=_only(_fft), fft_of_reals=_only(_fft_of_reals), fft_to_reals=_only(_fft_to_reals)
)
