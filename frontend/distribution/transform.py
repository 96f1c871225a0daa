"""`paddle.distribution.transform`."""

from oarlock.distribution._combined import ChainTransform, IndependentTransform, StackTransform
from oarlock.distribution._maps import (
    AbsTransform,
    AffineTransform,
    ExpTransform,
    PowerTransform,
    ReshapeTransform,
    SigmoidTransform,
    SoftmaxTransform,
    StickBreakingTransform,
    TanhTransform,
)
from oarlock.distribution._transform import Transform
from oarlock.distribution._transform import Type as Type

__all__ = [
    "AbsTransform", "AffineTransform", "ChainTransform", "ExpTransform", "IndependentTransform",
    "PowerTransform", "ReshapeTransform", "SigmoidTransform", "SoftmaxTransform", "StackTransform",
    "StickBreakingTransform", "TanhTransform", "Transform",
]  # fmt: skip
