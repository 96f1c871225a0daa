"""Writes host calls as the ops that Paddle has for the same routines of LAPACK."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock._formats.counterparts import FLOATS
from oarlock._formats.files.pir import Type
from oarlock._formats.writing.calls import alike, need, writes
from oarlock._formats.writing.emitter import Emitted, Emitter
from oarlock._formats.writing.primitive_writers import HOST_ROWS


def _routine(name: str, attributes: Callable[..., dict[str, Any]] = dict) -> None:
    """The op has the routine's name. `attributes` takes the routine's options."""

    def row(out: Emitter, types: Sequence[Type], *operands: Emitted, **options: Any) -> Any:
        vectors = [operands[0].type] if name == "eigvalsh" else []
        found = out.emit_several(name, operands, [*types, *vectors], **attributes(**options))
        return found[: len(types)]

    HOST_ROWS[name] = row


_routine("solve")
_routine("inverse", lambda strict: {})
_routine(
    "triangular_solve",
    lambda lower, unit: {"upper": not lower, "transpose": False, "unitriangular": unit},
)
_routine("cholesky", lambda: {"upper": False})
_routine("lu", lambda: {"pivot": True})
_routine("qr", lambda full: {"mode": "complete" if full else "reduced"})
_routine("svd", lambda full: {"full_matrices": full})
_routine("svdvals")
_routine("eigh", lambda: {"UPLO": "L"})
_routine("eigvalsh", lambda: {"uplo": "L", "is_test": False})
_routine("eig")


# Paddle has no op for the order of rows alone.
@writes("lu_unpack")
def _lu_unpack(out: Emitter, types: Sequence[Type], x: Emitted, y: Emitted) -> list[Emitted]:
    operands = [*alike(out, FLOATS, x), y]
    return out.emit_several("lu_unpack", operands, types, unpack_ludata=True, unpack_pivots=True)


@writes("lu_solve")
def _lu_solve(
    out: Emitter, y: Type, b: Emitted, lu: Emitted, pivots: Emitted, trans: str
) -> Emitted:
    need(b.shape[:-1] == lu.shape[:-1] == pivots.shape)  # the op does not broadcast
    return out.emit("lu_solve", [*alike(out, FLOATS, b, lu), pivots], y, trans=trans)
