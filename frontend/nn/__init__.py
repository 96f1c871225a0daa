"""`paddle.nn`."""

from oarlock._eager.tensor import Parameter
from oarlock._layers.common import (
    CELU,
    ELU,
    GELU,
    GLU,
    SELU,
    Bilinear,
    CosineSimilarity,
    Flatten,
    Hardshrink,
    Hardsigmoid,
    Hardswish,
    Hardtanh,
    Identity,
    LayerNorm,
    LeakyReLU,
    Linear,
    LogSigmoid,
    LogSoftmax,
    Mish,
    PairwiseDistance,
    ReLU,
    ReLU6,
    Sigmoid,
    Silu,
    Softmax,
    Softplus,
    Softshrink,
    Softsign,
    Swish,
    Tanh,
    Tanhshrink,
    ThresholdedReLU,
    Unflatten,
)
from oarlock._layers.containers import (
    LayerDict,
    LayerList,
    ParameterDict,
    ParameterList,
    Sequential,
)
from oarlock._layers.embedding import Embedding
from oarlock._layers.layer import Layer
from oarlock._layers.losses import (
    BCELoss,
    BCEWithLogitsLoss,
    CosineEmbeddingLoss,
    CrossEntropyLoss,
    GaussianNLLLoss,
    HingeEmbeddingLoss,
    HuberLoss,
    KLDivLoss,
    L1Loss,
    MarginRankingLoss,
    MSELoss,
    MultiLabelMarginLoss,
    MultiLabelSoftMarginLoss,
    MultiMarginLoss,
    NLLLoss,
    PoissonNLLLoss,
    SmoothL1Loss,
    SoftMarginLoss,
    TripletMarginLoss,
    TripletMarginWithDistanceLoss,
)
from oarlock.nn import functional, init, initializer, utils
from oarlock.optimizer._clipping import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue

Module, ModuleDict, ModuleList = Layer, LayerDict, LayerList

__all__ = [
    "Module", "ModuleDict", "ModuleList",
    "init", "Parameter",
    "HuberLoss",
    "BCELoss", "BCEWithLogitsLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "GaussianNLLLoss",
    "HingeEmbeddingLoss", "KLDivLoss", "L1Loss", "MarginRankingLoss", "MSELoss",
    "MultiLabelMarginLoss", "MultiLabelSoftMarginLoss", "MultiMarginLoss", "NLLLoss",
    "PoissonNLLLoss", "SmoothL1Loss", "SoftMarginLoss", "TripletMarginLoss",
    "TripletMarginWithDistanceLoss", "Embedding", "Bilinear", "CosineSimilarity", "Flatten",
    "Identity", "Unflatten",
    "Layer", "LayerNorm", "Linear", "PairwiseDistance", "Sequential", "functional", "initializer",
    "CELU", "ELU", "GELU", "SELU", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "Mish", "ReLU", "ReLU6", "Sigmoid", "Silu", "Softmax", "Softplus",
    "Softsign", "Swish", "Tanh", "GLU", "Hardshrink", "Softshrink", "Tanhshrink", "ThresholdedReLU",
    "LayerDict", "LayerList", "ParameterDict", "ParameterList",
    "ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue", "utils",
]  # fmt: skip
