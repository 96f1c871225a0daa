"""The `prim` dialect: primitives over symbolic sizes, and the functions that build them."""

from typing import Any

from xdsl.ir import Dialect

from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim import (
    arithmetic,
    casts,
    control,
    elementwise,
    factors,
    fourier,
    functions,
    gradients,
    host,
    logic,
    matrices,
    placement,
    polar,
    program,
    solvers,
    spectra,
    views,
)
from oarlock.dialects.prim.arithmetic import sign
from oarlock.dialects.prim.base import PRIMITIVES, Number, Value, where
from oarlock.dialects.prim.complexes import ComplexOp, interleaved, unpaired
from oarlock.dialects.prim.cumulative import CumMaxOp, CumProdOp, CumSumOp, LogCumSumExpOp
from oarlock.dialects.prim.gradients import with_gradient, with_gradients
from oarlock.dialects.prim.ordering import ArgsortOp, SearchOp
from oarlock.dialects.prim.reductions import MatmulOp, swap_last
from oarlock.dialects.prim.regions import cond, loop, scan, size_from, sizes_from
from oarlock.dialects.prim.views import narrow, replaced
from oarlock.dialects.prim.windows import ConvOp, ConvTransposeOp, WindowsOp, overlap_add
from oarlock.dialects.prim.writes import OverwriteOp, ScatterOp
from oarlock.dialects.syntax import Setting, TensorType

__all__ = [
    "PRIMITIVES",
    "Number",
    "Value",
    "cond",
    "factors",
    "fourier",
    "interleaved",
    "logic",
    "loop",
    "matrices",
    "narrow",
    "overlap_add",
    "polar",
    "replaced",
    "scan",
    "sign",
    "size_from",
    "sizes_from",
    "solvers",
    "spectra",
    "swap_last",
    "unpaired",
    "where",
    "with_gradient",
    "with_gradients",
]

Prim = Dialect(
    "prim",
    [
        *PRIMITIVES.values(),
        *(control.IfOp, control.WhileOp, control.ScanOp, control.SizeOp, control.AssertOp),
        *(gradients.GradOp, gradients.WithGradientOp, gradients.YieldOp),
        host.HostCallOp,
        *(program.GuardOp, program.GuardValuesOp, program.UpdateOp),
    ],
    [Setting, TensorType],
)

sqrt, exp, expm1 = functions.SqrtOp.of, functions.ExpOp.of, functions.Expm1Op.of
log, log1p = functions.LogOp.of, functions.Log1pOp.of
log2, log10 = functions.Log2Op.of, functions.Log10Op.of
sin, cos = functions.SinOp.of, functions.CosOp.of
tan, tanh = functions.TanOp.of, functions.TanhOp.of
erf, i0, i1 = functions.ErfOp.of, functions.I0Op.of, functions.I1Op.of
i0e, i1e, erfinv = functions.I0eOp.of, functions.I1eOp.of, functions.ErfinvOp.of
lgamma, polygamma = functions.LgammaOp.of, functions.PolygammaOp.of
floor, round = arithmetic.FloorOp.of, arithmetic.RoundOp.of
copysign, bitcast = arithmetic.CopySignOp.of, casts.BitcastOp.of
copy, stop_gradient = elementwise.CopyOp.of, elementwise.StopGradientOp.of
slice, pad = views.SliceOp.of, placement.PadOp.of
concat, cut = placement.concat, placement.cut
overwrite, scatter, argsort, search = OverwriteOp.of, ScatterOp.of, ArgsortOp.of, SearchOp.of
cumsum, cumprod, cummax, logcumsumexp = CumSumOp.of, CumProdOp.of, CumMaxOp.of, LogCumSumExpOp.of
gather, scatter_add = placement.GatherOp.of, placement.ScatterAddOp.of
matmul = MatmulOp.of
complex = ComplexOp.of
conv, conv_transpose, windows_of = ConvOp.of, ConvTransposeOp.of, WindowsOp.of


def full(shape: Any, value: Any, dtype: DType) -> Value:
    return views.FullOp.of(shape=tuple(shape), value=value, dtype=dtype)


def iota(shape: Any, axis: int) -> Value:
    return views.IotaOp.of(shape=tuple(shape), axis=axis)
