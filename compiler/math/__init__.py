"""Math routines for float32 and float64, written once as formulas over `Scalar`.

They call no library and use no table in memory, so they vectorize at any width. They hold with
or without a fused multiply-add. `docs/numerics.md` states their accuracy.
"""

from collections.abc import Callable

from oarlock.compiler.math import exponentials, gamma, logarithms, remainders, special, trigonometry
from oarlock.dialects.scalar import Scalar

ROUTINES: dict[str, Callable[..., Scalar]] = {
    "exp": exponentials.exp,
    "expm1": exponentials.expm1,
    "tanh": exponentials.tanh,
    "log": logarithms.log,
    "log1p": logarithms.log1p,
    "log2": logarithms.log2,
    "log10": logarithms.log10,
    "pow": logarithms.power,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "erf": special.erf,
    "i0": special.i0,
    "i1": special.i1,
    "i0e": special.i0e,
    "i1e": special.i1e,
    "erfinv": special.erfinv,
    "lgamma": gamma.lgamma,
    "polygamma": gamma.polygamma,
    "round": remainders.nearest,
    "fmod": remainders.fmod,
}
