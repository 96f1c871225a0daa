"""`paddle.nn`."""

from oarlock._eager.tensor import Parameter
from oarlock._layers.adaptive_softmax import AdaptiveLogSoftmaxWithLoss
from oarlock._layers.attention import MultiHeadAttention
from oarlock._layers.cells import GRUCell, LSTMCell, RNNCellBase, SimpleRNNCell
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
    Maxout,
    Mish,
    PairwiseDistance,
    PReLU,
    ReLU,
    ReLU6,
    Sigmoid,
    Silu,
    Softmax,
    Softmax2D,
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
from oarlock._layers.convolutions import (
    Conv1D,
    Conv1DTranspose,
    Conv2D,
    Conv2DTranspose,
    Conv3D,
    Conv3DTranspose,
)
from oarlock._layers.decoding import BeamSearchDecoder, dynamic_decode
from oarlock._layers.dropout import (
    AlphaDropout,
    Dropout,
    Dropout2D,
    Dropout3D,
    FeatureAlphaDropout,
    RReLU,
)
from oarlock._layers.embedding import Embedding
from oarlock._layers.layer import Layer
from oarlock._layers.losses import (
    BCELoss,
    BCEWithLogitsLoss,
    CosineEmbeddingLoss,
    CrossEntropyLoss,
    CTCLoss,
    GaussianNLLLoss,
    HingeEmbeddingLoss,
    HSigmoidLoss,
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
    RNNTLoss,
    SmoothL1Loss,
    SoftMarginLoss,
    TripletMarginLoss,
    TripletMarginWithDistanceLoss,
)
from oarlock._layers.norms import (
    BatchNorm,
    BatchNorm1D,
    BatchNorm2D,
    BatchNorm3D,
    GroupNorm,
    InstanceNorm1D,
    InstanceNorm2D,
    InstanceNorm3D,
    LocalResponseNorm,
    SpectralNorm,
    SyncBatchNorm,
)
from oarlock._layers.recurrent import GRU, LSTM, RNN, BiRNN, SimpleRNN
from oarlock._layers.spatial import (
    AdaptiveAvgPool1D,
    AdaptiveAvgPool2D,
    AdaptiveAvgPool3D,
    AdaptiveMaxPool1D,
    AdaptiveMaxPool2D,
    AdaptiveMaxPool3D,
    AvgPool1D,
    AvgPool2D,
    AvgPool3D,
    ChannelShuffle,
    CircularPad1D,
    CircularPad2D,
    CircularPad3D,
    ConstantPad1D,
    ConstantPad2D,
    ConstantPad3D,
    Fold,
    FractionalMaxPool2D,
    FractionalMaxPool3D,
    LPPool1D,
    LPPool2D,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
    MaxUnPool1D,
    MaxUnPool2D,
    MaxUnPool3D,
    Pad1D,
    Pad2D,
    Pad3D,
    PixelShuffle,
    PixelUnshuffle,
    ReflectionPad1D,
    ReflectionPad2D,
    ReflectionPad3D,
    ReplicationPad1D,
    ReplicationPad2D,
    ReplicationPad3D,
    Unfold,
    Upsample,
    UpsamplingBilinear2D,
    UpsamplingNearest2D,
    ZeroPad1D,
    ZeroPad2D,
    ZeroPad3D,
)
from oarlock._layers.transformer import (
    Transformer,
    TransformerDecoder,
    TransformerDecoderLayer,
    TransformerEncoder,
    TransformerEncoderLayer,
)
from oarlock._lazy import on_demand as _on_demand
from oarlock.nn import decode, functional, init, initializer, utils
from oarlock.optimizer._clipping import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue

spectral_norm = utils.spectral_norm
Module, ModuleDict, ModuleList = Layer, LayerDict, LayerList
Conv1d, Conv2d, Conv3d = Conv1D, Conv2D, Conv3D
AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d = (
    AdaptiveAvgPool1D,
    AdaptiveAvgPool2D,
    AdaptiveAvgPool3D,
)
AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d = (
    AdaptiveMaxPool1D,
    AdaptiveMaxPool2D,
    AdaptiveMaxPool3D,
)
MaxUnpool1d, MaxUnpool2d, MaxUnpool3d = MaxUnPool1D, MaxUnPool2D, MaxUnPool3D
ConstantPad1d, ConstantPad2d, ConstantPad3d = ConstantPad1D, ConstantPad2D, ConstantPad3D
ZeroPad1d, ZeroPad2d, ZeroPad3d = ZeroPad1D, ZeroPad2D, ZeroPad3D
CircularPad1d, CircularPad2d, CircularPad3d = CircularPad1D, CircularPad2D, CircularPad3D
ReflectionPad1d, ReflectionPad2d, ReflectionPad3d = (
    ReflectionPad1D,
    ReflectionPad2D,
    ReflectionPad3D,
)
ReplicationPad1d, ReplicationPad2d, ReplicationPad3d = (
    ReplicationPad1D,
    ReplicationPad2D,
    ReplicationPad3D,
)
LPPool1d, LPPool2d, SiLU = LPPool1D, LPPool2D, Silu
UpsamplingNearest2d, UpsamplingBilinear2d = UpsamplingNearest2D, UpsamplingBilinear2D

__all__ = [
    "GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell", "BiRNN", "GRU", "LSTM", "RNN",
    "SimpleRNN", "CTCLoss", "BeamSearchDecoder", "dynamic_decode", "decode",
    "MultiHeadAttention", "Transformer", "TransformerDecoder", "TransformerDecoderLayer",
    "TransformerEncoder", "TransformerEncoderLayer",
    "Module", "ModuleDict", "ModuleList",
    "init", "Parameter",
    "HSigmoidLoss", "HuberLoss",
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
    "Maxout", "PReLU", "Softmax2D", "Conv1D", "Conv2D", "Conv3D", "Conv1DTranspose",
    "Conv2DTranspose", "Conv3DTranspose", "Dropout", "Dropout2D", "Dropout3D", "AlphaDropout",
    "FeatureAlphaDropout", "RReLU", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "InstanceNorm1D",
    "InstanceNorm2D", "InstanceNorm3D", "BatchNorm", "SyncBatchNorm", "GroupNorm",
    "LocalResponseNorm", "MaxPool1D", "MaxPool2D", "MaxPool3D", "AvgPool1D", "AvgPool2D",
    "AvgPool3D", "MaxUnPool1D", "MaxUnPool2D", "MaxUnPool3D", "AdaptiveAvgPool1D",
    "AdaptiveAvgPool2D", "AdaptiveAvgPool3D", "AdaptiveMaxPool1D", "AdaptiveMaxPool2D",
    "AdaptiveMaxPool3D", "Pad1D", "Pad2D", "Pad3D", "ConstantPad1D", "ConstantPad2D",
    "ConstantPad3D", "ZeroPad1D", "ZeroPad2D", "ZeroPad3D", "CircularPad1D", "CircularPad2D",
    "CircularPad3D", "ReflectionPad1D", "ReflectionPad2D", "ReflectionPad3D", "ReplicationPad1D",
    "ReplicationPad2D", "ReplicationPad3D", "LPPool1D", "LPPool2D", "FractionalMaxPool2D",
    "FractionalMaxPool3D", "Upsample", "UpsamplingNearest2D", "UpsamplingBilinear2D", "Unfold",
    "Fold", "PixelShuffle", "PixelUnshuffle", "ChannelShuffle", "Conv1d", "Conv2d", "Conv3d",
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d",
    "ConstantPad1d", "ConstantPad2d", "ConstantPad3d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ReflectionPad1d", "ReflectionPad2d",
    "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "LPPool1d",
    "LPPool2d", "UpsamplingNearest2d", "UpsamplingBilinear2d", "SiLU",
    "SpectralNorm", "AdaptiveLogSoftmaxWithLoss", "RNNTLoss",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
