"""Every layer of `nn`: outputs, gradients, and the keys, names and values of its state."""

import numpy as np

from against_paddle.cases import case, gradients, paddle, seeded, tensor

nn = paddle.nn
ROWS, LINE, IMAGE, VOLUME = (3, 4), (2, 4, 7), (2, 4, 5, 6), (2, 4, 3, 4, 5)
BY_RANK = {"1D": LINE, "2D": IMAGE, "3D": VOLUME}
LAST = {"1D": "NLC", "2D": "NHWC", "3D": "NDHWC"}


def made(given, rng):
    """A tuple is the shape of normal numbers, an array a constant, and a function is called."""
    if isinstance(given, tuple):
        return tensor(rng.normal(size=given))
    if isinstance(given, list):
        return [made(x, rng) for x in given]
    if isinstance(given, np.ndarray):
        return paddle.to_tensor(given.astype("float32") if given.dtype.kind == "f" else given)
    return given(rng) if callable(given) else given


def leaves(values):
    return [y for x in values for y in (leaves(x) if isinstance(x, list) else [x])]


def layer(name, *args, on=(ROWS,), training=True, differs=None, slopes=True, **keywords):
    """Settings that are functions or arrays go through `made`, as the inputs `on` do."""

    def setting(x, rng):
        return made(x, rng) if callable(x) or isinstance(x, np.ndarray) else x

    @case(name, differs)
    def compared(rng):
        settings = {key: setting(x, rng) for key, x in keywords.items()}
        built = seeded(getattr(nn, name)(*(setting(x, rng) for x in args), **settings), rng)
        for weight in leaves(getattr(built, "tail_weights", [])):  # which are in no state dict
            weight.set_value(rng.normal(size=weight.shape).astype("float32"))
        built.train() if training else built.eval()
        inputs = made(list(on), rng)
        outputs, state = built(*inputs), built.state_dict()
        tensors = [x for x in leaves(inputs) if isinstance(x, paddle.Tensor)] + built.parameters()
        wanted = [x for x in tensors if slopes and not x.stop_gradient]
        ends = outputs[1] if name.endswith("Cell") else outputs  # Paddle refuses an output twice
        return {
            "outputs": outputs,
            "gradients": gradients(ends, wanted, rng),
            "state": dict(state),
            "keys": list(state),
            "names": [x.name for x in built.parameters()],
            "frozen": [x.stop_gradient for x in built.parameters()],
        }


def chances(*shape):
    return lambda rng: tensor(rng.uniform(0.1, 0.9, shape))


def logs(*shape):
    return lambda rng: tensor(np.log(rng.dirichlet(np.ones(shape[-1]), shape[:-1])))


def fixed(*shape):
    return np.random.default_rng(1).uniform(0.1, 0.9, shape)


def ints(values, dtype="int64"):
    return np.array(values, dtype)


def new(name, *args, **keywords):
    return lambda rng: getattr(nn, name)(*args, **keywords)


# Activations
WIDE = [lambda rng: tensor(rng.normal(size=ROWS) * 4)]
for name in [
    "CELU", "ELU", "GELU", "GLU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "Identity",
    "LeakyReLU", "LogSigmoid", "LogSoftmax", "Mish", "PReLU", "ReLU", "ReLU6", "SELU", "Sigmoid",
    "Silu", "Softmax", "Softplus", "Softshrink", "Softsign", "Swish", "Tanh", "Tanhshrink",
    "ThresholdedReLU",
]:  # fmt: skip
    layer(name, on=WIDE)
for name, *settings in [
    ("CELU", 0.4), ("ELU", 0.4), ("GELU", True), ("GELU", "tanh"), ("Hardshrink", 2.0),
    ("Hardtanh", -2, 3), ("LeakyReLU", 0.3), ("LogSoftmax", 0), ("SELU", 1.5, 2.0), ("Softmax", 0),
    ("Softplus", 2, 3), ("Softshrink", 2.0), ("ThresholdedReLU", 2.0, -1.0),
]:  # fmt: skip
    layer(name, *settings, on=WIDE)
layer("PReLU", 4, on=[IMAGE])
layer("PReLU", 6, data_format="NHWC", on=[IMAGE])
layer("Maxout", 2, on=[IMAGE])
layer("Maxout", 3, -1, on=[IMAGE])
layer("Softmax2D", on=[IMAGE])

# Noise, which only inference can compare
for name, shape in [
    ("Dropout", ROWS), ("Dropout2D", IMAGE), ("Dropout3D", VOLUME), ("AlphaDropout", ROWS),
    ("FeatureAlphaDropout", IMAGE), ("RReLU", ROWS),
]:  # fmt: skip
    layer(name, on=[shape], training=False, slopes=name != "RReLU")
layer("Dropout", 0.3, mode="downscale_in_infer", training=False)
layer("Dropout", 1.0)

# Dense
layer("Linear", 4, 2)
layer("Linear", 7, 2, "own", False, on=[LINE])
layer("Bilinear", 4, 2, 3, on=[ROWS, (3, 2)])
layer("Embedding", 5, 3, on=[ints([[1, 4], [1, 0]])])
layer("Embedding", 5, 3, -1, on=[ints([[1, 4], [1, 0]])])
layer("Embedding", 5, 3, max_norm=0.5, scale_grad_by_freq=True, on=[ints([1, 4, 1])])
layer("Flatten", on=[IMAGE])
layer("Flatten", 0, 2, on=[IMAGE])
layer("Unflatten", 1, [2, -1])
layer("CosineSimilarity", on=[ROWS, ROWS])
layer("CosineSimilarity", -1, on=[LINE, LINE])
layer("PairwiseDistance", on=[ROWS, ROWS])
layer("PairwiseDistance", 3.0, 0.1, True, on=[ROWS, ROWS])
layer("Sequential", new("Linear", 4, 3), new("Tanh"), new("Linear", 3, 2))

# Convolutions, pooling, padding and norms of each rank
for rank, shape in BY_RANK.items():
    count, on, last = int(rank[0]), [shape], {"data_format": LAST[rank]}
    layer(f"Conv{rank}", 4, 2, 2, on=on)
    layer(f"Conv{rank}", 4, 6, 2, 1, 1, 2, 2, padding_mode="reflect", bias_attr=False, on=on)
    layer(f"Conv{rank}", shape[-1], 2, 3, 2, "SAME", on=on, **last)
    layer(f"Conv{rank}Transpose", 4, 2, 2, on=on)
    layer(f"Conv{rank}Transpose", 4, 6, 3, 2, 1, 1, groups=2, dilation=2, on=on)
    layer(
        f"Conv{rank}Transpose",
        4,
        2,
        2,
        2,
        on=[shape, lambda _, x=shape: [2 * n + 1 for n in x[2:]]],
    )
    layer(f"MaxPool{rank}", 2, on=on)
    layer(f"MaxPool{rank}", 3, 2, 1, True, on=on)
    layer(f"MaxPool{rank}", 2, ceil_mode=True, on=on)
    layer(f"AvgPool{rank}", 2, on=on)
    layer(f"AvgPool{rank}", 3, 2, 1, exclusive=False, ceil_mode=True, on=on)
    layer(f"AdaptiveAvgPool{rank}", 3, on=on)
    layer(f"AdaptiveMaxPool{rank}", 3, True, on=on)
    places = ints([[1]]).reshape([1] * (count + 2))
    layer(f"MaxUnPool{rank}", 2, on=[places.shape, places])
    pads = [1, 2, 2, 0, 1, 1][: 2 * count]
    for mode in ("constant", "reflect", "replicate", "circular"):
        layer(f"Pad{rank}", pads, mode, 0.5, on=on)
    layer(f"Pad{rank}", 1, on=on, **last)
    layer(f"ConstantPad{rank}", pads, 1.5, on=on)
    for kind in ("Zero", "Reflection", "Replication", "Circular"):
        layer(f"{kind}Pad{rank}", pads, on=on)
    layer(f"BatchNorm{rank}", 4, on=on)
    layer(f"BatchNorm{rank}", 4, on=on, training=False)
    layer(f"BatchNorm{rank}", shape[-1], 0.5, 0.1, False, False, on=on, **last)
    layer(f"InstanceNorm{rank}", 4, on=on)
    layer(f"InstanceNorm{rank}", 4, 0.1, weight_attr=False, bias_attr=False, on=on)
layer("Conv2D", 4, 4, 3, padding=2, groups=4, padding_mode="circular", on=[IMAGE])
layer("Conv2D", 4, 2, 3, padding=1, padding_mode="replicate", on=[IMAGE])
layer("AvgPool2D", 2, divisor_override=3, on=[IMAGE])
layer("MaxPool2D", 2, 2, "SAME", data_format="NHWC", on=[IMAGE])
layer("AdaptiveAvgPool2D", [None, 3], "NHWC", on=[IMAGE])
layer("LPPool1D", 2, 3, 2, on=[LINE])
layer("LPPool2D", 4, 2, ceil_mode=True, on=[IMAGE])
layer("FractionalMaxPool2D", 3, None, 0.3, True, on=[IMAGE])
layer("FractionalMaxPool3D", 2, 2, 0.6, on=[VOLUME])

layer("BatchNorm1D", 4)
layer("BatchNorm2D", 4, use_global_stats=True, on=[IMAGE])
layer("BatchNorm", 4, "relu", on=[IMAGE])
layer("BatchNorm", 4, is_test=True, moving_mean_name="m", on=[IMAGE], training=False)
layer("GroupNorm", 2, 4, on=[IMAGE])
layer("GroupNorm", 3, 6, 0.1, data_format="NHWC", on=[IMAGE])
layer("GroupNorm", 2, 4, affine=False, on=[LINE], slopes=False)
layer("GroupNorm", 2, 4, affine=False, on=[LINE], differs="Paddle's gradient is wrong")
layer("LayerNorm", 4)
layer("LayerNorm", [4, 7], 0.001, bias=False, on=[LINE])
layer("LayerNorm", 4, elementwise_affine=False)
layer("LocalResponseNorm", 3, 0.5, on=[IMAGE])
layer("LocalResponseNorm", 2, 0.5, 0.6, 2.0, "NLC", on=[LINE])
layer("SpectralNorm", list(LINE), 1, 2, on=[LINE], slopes=False)


@case("SyncBatchNorm")
def synchronized(rng):
    """Paddle cannot run one on the CPU."""
    return {key: [x.name, x] for key, x in nn.SyncBatchNorm(2).state_dict().items()}


# Images
layer("Upsample", scale_factor=2, on=[IMAGE])
layer("Upsample", [9], mode="linear", align_mode=1, on=[LINE])
layer("Upsample", [7, 4], mode="bicubic", on=[IMAGE])
layer("Upsample", [3, 4], mode="area", on=[IMAGE])
layer("Upsample", None, 1.5, "trilinear", True, on=[VOLUME])
layer("Upsample", None, 1.7, "bilinear", recompute_scale_factor=True, on=[IMAGE])
layer("UpsamplingNearest2D", [7, 9], on=[IMAGE])
layer("UpsamplingBilinear2D", None, 2, "NHWC", on=[IMAGE])
layer("Unfold", [2, 3], 2, 1, 2, on=[IMAGE])
layer("Fold", [4, 5], 2, 1, 1, 2, on=[(2, 8, 9)])
layer("PixelShuffle", 2, on=[IMAGE])
layer("PixelUnshuffle", 2, "NHWC", on=[(2, 4, 6, 3)])
layer("ChannelShuffle", 2, on=[IMAGE])

# Losses
CLASSES, SIGNS = ints([1, 3, 0]), np.sign(fixed(*ROWS) - 0.5)
for how in ("mean", "sum", "none"):
    for name in ("L1Loss", "MSELoss", "SmoothL1Loss"):
        layer(name, how, on=[ROWS, ROWS])
    layer("CrossEntropyLoss", fixed(4), 3, how, on=[ROWS, CLASSES])
    layer("NLLLoss", fixed(4), 3, how, on=[logs(*ROWS), CLASSES])
    layer("BCELoss", fixed(*ROWS), how, on=[chances(*ROWS), fixed(*ROWS)])
    layer("KLDivLoss", how, on=[logs(*ROWS), fixed(*ROWS)])
    layer("MultiMarginLoss", 2, 0.5, fixed(4), how, on=[ROWS, CLASSES])
    lengths = ints([4, 3], "int32"), ints([2, 1], "int32")
    labels = ints([[1, 2], [2, 0]], "int32")
    layer("RNNTLoss", 0, 0.25, how, on=[logs(2, 4, 3, 3), labels, *lengths])
    layer("CTCLoss", 0, how, on=[(4, 2, 3), labels, *(x.astype("int64") for x in lengths)])
layer("CrossEntropyLoss", on=[ROWS, CLASSES[:, None]])
layer("CrossEntropyLoss", label_smoothing=0.2, on=[ROWS, CLASSES])
SOFT = fixed(*LINE) / fixed(*LINE).sum(1, keepdims=True)
layer("CrossEntropyLoss", soft_label=True, axis=1, on=[LINE, SOFT])
layer("CrossEntropyLoss", soft_label=True, on=[LINE, SOFT], differs="Paddle assumes a sum of 1")
layer("CrossEntropyLoss", use_softmax=False, on=[chances(*ROWS), CLASSES])
layer("BCEWithLogitsLoss", fixed(4), pos_weight=fixed(4), on=[ROWS, fixed(*ROWS)])
layer("KLDivLoss", "batchmean", True, on=[logs(*ROWS), fixed(*ROWS)])
layer("SmoothL1Loss", "mean", 0.5, False, on=[ROWS, ROWS])
layer("CosineEmbeddingLoss", -0.5, on=[ROWS, ROWS, ints([1, -1, -1])])
layer("GaussianNLLLoss", True, on=[ROWS, ROWS, chances(*ROWS)])
layer("HingeEmbeddingLoss", 0.5, on=[ROWS, SIGNS])
layer("MarginRankingLoss", 0.5, on=[ROWS, ROWS, SIGNS])
layer("MultiLabelMarginLoss", on=[ROWS, ints([[1, 3, -1, 0], [0, -1, 2, 2], [3, 2, 1, -1]])])
layer("MultiLabelSoftMarginLoss", fixed(4), on=[ROWS, SIGNS.clip(0)])
layer("PoissonNLLLoss", on=[ROWS, fixed(*ROWS)])
layer("PoissonNLLLoss", False, True, on=[chances(*ROWS), fixed(*ROWS) * 4])
IGNORED = "Paddle ignores the function"
layer("SoftMarginLoss", on=[ROWS, SIGNS])
layer("TripletMarginLoss", 2.0, 3.0, 0.01, True, on=[ROWS] * 3)
layer("TripletMarginWithDistanceLoss", None, 2.0, True, on=[ROWS] * 3)
layer("TripletMarginWithDistanceLoss", new("CosineSimilarity"), on=[ROWS] * 3, differs=IGNORED)
layer("HSigmoidLoss", 4, 5, on=[ROWS, CLASSES])
PATHS = ints([[0, 1, -1], [0, 2, 3], [0, 2, -1]]), ints([[1, 0, -1], [0, 0, 1], [0, 1, -1]])
layer("HSigmoidLoss", 4, 5, is_custom=True, on=[ROWS, CLASSES, *PATHS])
layer("AdaptiveLogSoftmaxWithLoss", 4, 6, [2, 4], div_value=2.0, on=[ROWS, ints([5, 0, 2])])
layer("AdaptiveLogSoftmaxWithLoss", 4, 6, [3], head_bias=True, on=[ROWS, ints([5, 0, 3])])

# Recurrent
STEPS, LENGTHS = (2, 3, 4), ints([3, 2])
for name in ("SimpleRNN", "GRU", "LSTM"):
    state = [(2, 5)] * 2 if name == "LSTM" else (2, 5)
    layer(f"{name}Cell", 4, 5, on=[(2, 4)])
    layer(f"{name}Cell", 4, 5, on=[(2, 4), state])
    layer(name, 4, 5, on=[STEPS])
    layer(name, 4, 5, 2, "bidirect", on=[STEPS, None, LENGTHS])
    layer("RNN", new(f"{name}Cell", 4, 5), True, on=[STEPS, state])
layer("SimpleRNN", 4, 5, time_major=True, activation="relu", on=[STEPS, (1, 3, 5)])
layer("LSTM", 4, 5, proj_size=2, on=[STEPS])
layer("BiRNN", new("GRUCell", 4, 5), new("GRUCell", 4, 5), True, on=[STEPS])

# Attention. No gradient reaches the bias of a key, so rounding alone would be compared.
MEMORY, MASK, PLAIN = (2, 5, 4), np.tri(3, dtype=bool), {"bias_attr": False}
layer("MultiHeadAttention", 4, 2, on=[STEPS], **PLAIN)
layer("MultiHeadAttention", 4, 2, 0.0, 3, 2, True, on=[STEPS, (2, 3, 3), (2, 3, 2), MASK], **PLAIN)
layer("TransformerEncoderLayer", 4, 2, 6, 0.0, on=[STEPS, fixed(3, 3)], **PLAIN)
layer("TransformerEncoderLayer", 4, 2, 6, 0.5, "gelu", on=[STEPS], training=False, slopes=False)
layer("TransformerDecoderLayer", 4, 2, 6, 0.0, on=[STEPS, MEMORY, MASK], **PLAIN)
BEFORE = PLAIN | {"normalize_before": True}
ENCODER, DECODER = (
    new(f"Transformer{x}Layer", 4, 2, 6, 0.0, **BEFORE) for x in ("Encoder", "Decoder")
)
layer("TransformerEncoder", ENCODER, 2, new("LayerNorm", 4), on=[STEPS])
layer("TransformerDecoder", DECODER, 2, on=[STEPS, MEMORY])
layer("Transformer", 4, 2, 1, 1, 6, 0.0, on=[MEMORY, STEPS, None, MASK], **BEFORE)
layer("Transformer", 4, 2, 2, 2, 6, 0.0, on=[MEMORY, STEPS], slopes=False)


@case("BeamSearchDecoder")
def beams(rng):
    cell, words, scores = (
        seeded(x, rng) for x in (nn.GRUCell(4, 5), nn.Embedding(6, 4), nn.Linear(5, 6))
    )
    decoder = nn.BeamSearchDecoder(cell, 0, 1, 3, words, scores)
    return nn.dynamic_decode(decoder, made((2, 5), rng), 4, return_length=True)


@case("AdaptiveLogSoftmaxWithLoss")
def predictions(rng):
    built, x = nn.AdaptiveLogSoftmaxWithLoss(4, 6, [2, 4], div_value=2.0), made(ROWS, rng)
    for weight in (built.head_weight, *leaves(built.tail_weights)):
        weight.set_value(rng.normal(size=weight.shape).astype("float32"))
    return built.log_prob(x), built.predict(x).astype("int64")


for name in ("LayerList", "LayerDict", "ParameterList", "ParameterDict"):

    @case(name)
    def held(rng, name=name):
        items = [nn.Linear(1, 2), nn.Linear(2, 1)]
        items = [x.weight for x in items] if "Parameter" in name else items
        built = getattr(nn, name)(dict(zip("ba", items, strict=True)) if "Dict" in name else items)
        return len(built), list(built.state_dict()), dict(seeded(built, rng).state_dict())
