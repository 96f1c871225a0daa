"""The names at the top of the package."""

# ruff: noqa: F401, F403
from math import e, inf, nan, pi
from typing import Any as _Any

import oarlock._ops
import oarlock.autograd as autograd
import oarlock.base as base
import oarlock.callbacks as callbacks
import oarlock.device as device
import oarlock.framework as framework
import oarlock.hapi as hapi
import oarlock.inference as inference
import oarlock.io as io
import oarlock.jit as jit
import oarlock.linalg as linalg
import oarlock.metric as metric
import oarlock.nn as nn
import oarlock.optimizer as optimizer
import oarlock.regularizer as regularizer
import oarlock.static as static
import oarlock.tensor as tensor
import oarlock.utils as utils
import oarlock.vision as vision
from oarlock._core.dtypes import NICKNAMES as _NICKNAMES
from oarlock._core.dtypes import get_default_dtype, set_default_dtype
from oarlock._core.limits import finfo, iinfo
from oarlock._core.modes import disable_static, enable_static
from oarlock._core.places import (
    CPUPlace,
    CUDAPlace,
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from oarlock._core.randomness import (
    get_cuda_rng_state,
    get_rng_state,
    seed,
    set_cuda_rng_state,
    set_rng_state,
)
from oarlock._core.state import in_dynamic_mode
from oarlock._core.tensor_base import TensorBase as _TensorBase
from oarlock._eager.autograd import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from oarlock._eager.tensor import Size, Tensor
from oarlock._formats.checkpoints import load, save
from oarlock._formats.compiling import compile_artifact
from oarlock._layers.parameters import ParamAttr, create_parameter
from oarlock._static.executor import ir_stages
from oarlock.autograd import grad
from oarlock.dialects.dtypes import BY_LABEL as _BY_LABEL
from oarlock.dialects.dtypes import DType as dtype
from oarlock.hapi import Model, summary

newaxis, manual_seed = None, seed
globals().update(_BY_LABEL | _NICKNAMES)
globals().update({name: getattr(tensor, name) for name in tensor.__all__ if "array" not in name})


def is_tensor(x: _Any) -> bool:
    return isinstance(x, _TensorBase)


__all__ = [name for name in globals() if not name.startswith("_") and name != "oarlock"]
