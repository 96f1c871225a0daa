"""`paddle.tensor`: the functions of tensors. All but those of arrays are in `paddle` too."""

# ruff: noqa: F401, F403
from oarlock._lazy import make_callable as _make_callable
from oarlock._lazy import on_demand as _on_demand
from oarlock._ops.activations import sigmoid
from oarlock._ops.activations import softmax_by_rank as softmax
from oarlock._ops.adaptive_pooling import *
from oarlock._ops.angles import *
from oarlock._ops.arithmetic import *
from oarlock._ops.arrays import array_length, array_read, array_write, concat, create_array, stack
from oarlock._ops.complexes import *
from oarlock._ops.constructors import as_tensor
from oarlock._ops.contractions import *
from oarlock._ops.converting import view, view_as
from oarlock._ops.convolutions import *
from oarlock._ops.creation import *
from oarlock._ops.creation import fill_constant
from oarlock._ops.cumulative import *
from oarlock._ops.diagonals import *
from oarlock._ops.divisors import *
from oarlock._ops.factorizing import cholesky
from oarlock._ops.floats import *
from oarlock._ops.gathering import *
from oarlock._ops.histograms import *
from oarlock._ops.indexing import *
from oarlock._ops.integrals import *
from oarlock._ops.joining import chunk, split, unbind, unstack
from oarlock._ops.labels import shard_index
from oarlock._ops.lengths import *
from oarlock._ops.logic import *
from oarlock._ops.matrix_functions import vecdot
from oarlock._ops.matrix_norms import norm
from oarlock._ops.methods import ALIASES as _ALIASES
from oarlock._ops.methods import IN_PLACE as _IN_PLACE
from oarlock._ops.norms import *
from oarlock._ops.norms import layer_norm
from oarlock._ops.patterns import *
from oarlock._ops.products import *
from oarlock._ops.quantiles import *
from oarlock._ops.random import *
from oarlock._ops.rearranging import *
from oarlock._ops.reductions import *
from oarlock._ops.reshaping import *
from oarlock._ops.sampling import *
from oarlock._ops.sampling import top_p_sampling
from oarlock._ops.scattering import *
from oarlock._ops.selecting import *
from oarlock._ops.slicing import *
from oarlock._ops.solving import inverse
from oarlock._ops.sorting import *
from oarlock._ops.special import *
from oarlock._ops.spectra import eigvalsh
from oarlock._ops.stacking import *
from oarlock._ops.standardizing import *
from oarlock._ops.strides import *
from oarlock._ops.strides import resize_, set_
from oarlock._ops.tapers import *
from oarlock._ops.unary import *
from oarlock._static.control_flow import increment

cat = concatenate = concat
globals().update(_ALIASES | _IN_PLACE)

__all__ = [name for name in globals() if not name.startswith("_")]

# These load on first use. Those of linear algebra and signals are not in `paddle`.
_OF_LINALG = (
    "cholesky_inverse cholesky_solve cond corrcoef cov eig eigh eigvals householder_product lstsq "
    "lu lu_solve lu_unpack matrix_power multi_dot ormqr pca_lowrank pinv qr slogdet solve svd "
    "svd_lowrank svdvals"
)
_HOMES = {
    **dict.fromkeys(_OF_LINALG.split(), "oarlock.linalg"),
    **dict.fromkeys(["istft", "stft"], "oarlock.signal"),
    **dict.fromkeys(["create_parameter", "create_tensor"], "oarlock._layers.parameters"),
    **dict.fromkeys(["is_tensor", "set_printoptions"], "oarlock"),
}
__getattr__, __dir__ = _on_demand(__name__, **_HOMES)
_make_callable(__name__, as_tensor)
