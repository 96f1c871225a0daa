"""Which functions run in a half type, and which in float32, by the names of Paddle's operators."""

from __future__ import annotations

from collections.abc import Iterable

from oarlock._core.lines import error
from oarlock._core.operations import Operation

LEVELS = "O0", "OD", "O1", "O2"

_WHITE = {"conv2d", "einsum", "flash_attn", "linear_v2", "matmul", "matmul_v2", "mul"}
# Their gradients add up many terms in one place.
_SCATTERING = {"lookup_table", "lookup_table_v2", "scatter"} | {
    f"{mode}_interp_v2" for mode in ("nearest", "linear", "bilinear", "trilinear", "bicubic")
}
_GROWING = "exp expm1 square pow reciprocal rsqrt sinh cosh tan acos asin atanh erfinv softplus"
_SUMMING = "mean reduce_mean reduce_sum reduce_prod cumsum cumprod dist pnorm frobenius_norm renorm"
_NORMALIZING = "softmax log_softmax layer_norm group_norm log log2 log10 tanh_shrink"
_LOSSES = (
    "cross_entropy softmax_with_cross_entropy sigmoid_cross_entropy_with_logits nll_loss log_loss "
    "huber_loss hsigmoid_loss margin_cross_entropy triplet_margin_loss"
)
_INEXACT = set(f"{_GROWING} {_SUMMING} {_NORMALIZING} {_LOSSES}".split())
_BLACK = {"OD": set(), "O1": _INEXACT | _SCATTERING, "O2": _SCATTERING}

# Functions, and the operators that Paddle has for them. Each also goes by its own name.
_ROWS = [
    ("matmul mm inner outer tensordot", "matmul matmul_v2 mul"),
    ("linear", "linear_v2 matmul matmul_v2 mul"),
    ("rnn_cell", "matmul matmul_v2"),
    ("attention attention_weights attend masked_weights", "flash_attn matmul matmul_v2"),
    ("convolution", "conv2d conv3d depthwise_conv2d"),
    ("conv_transpose", "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose"),
    ("max_pool avg_pool adaptive_avg_pool", "pool2d pool3d"),
    ("adaptive_max_pool", "max_pool2d_with_index max_pool3d_with_index"),
    ("batch_norm batch_norm_training", "batch_norm sync_batch_norm"),
    ("embedding", "lookup_table lookup_table_v2"),
    ("interpolate", " ".join(x for x in _SCATTERING if "interp" in x)),
    ("add", "elementwise_add"),
    ("subtract", "elementwise_sub"),
    ("multiply", "elementwise_mul"),
    ("divide", "elementwise_div"),
    ("pow", "elementwise_pow"),
    ("maximum", "elementwise_max"),
    ("minimum", "elementwise_min"),
    ("sum nansum", "reduce_sum"),
    ("mean nanmean var std", "reduce_mean"),
    ("prod", "reduce_prod"),
    ("max", "reduce_max"),
    ("min", "reduce_min"),
    ("norm vector_norm normalize", "pnorm p_norm frobenius_norm"),
    ("hardswish", "hard_swish"),
    ("hardsigmoid", "hard_sigmoid"),
    ("silu", "swish"),
    ("tanhshrink", "tanh_shrink"),
    ("cross_entropy", "softmax_with_cross_entropy c_softmax_with_cross_entropy"),
    ("binary_cross_entropy_with_logits", "sigmoid_cross_entropy_with_logits"),
    ("smooth_l1_loss", "huber_loss"),
    ("margin_logits", "margin_cross_entropy"),
]
_NAMES = {ours: theirs.split() for functions, theirs in _ROWS for ours in functions.split()}
_FAMILIES_OF_LOSSES = ".losses", ".entropies", ".alignment"


def white_list() -> dict[str, dict[str, set[str]]]:
    """By dtype and level, the operators that run in the half type."""
    return {dtype: {level: set(_WHITE) for level in _BLACK} for dtype in ("float16", "bfloat16")}


def black_list() -> dict[str, dict[str, set[str]]]:
    """By dtype and level, the operators that run in float32."""
    return {dtype: {k: set(x) for k, x in _BLACK.items()} for dtype in ("float16", "bfloat16")}


class Lists:
    """The user's lists come before the standard ones, and a black list before a white one."""

    def __init__(self, level: str, white: Iterable[str] | None, black: Iterable[str] | None):
        if isinstance(white, str) or isinstance(black, str):
            raise error(TypeError, "auto_cast", "a custom list must hold names, and not be one")
        white, black = set(white or ()), set(black or ())
        if both := sorted(white & black):
            raise error(ValueError, "auto_cast", f"{both} are in both of the custom lists")
        standard = _BLACK.get(level, set())
        self._order = (black, "black"), (white, "white"), (standard, "black"), (_WHITE, "white")

    def colour(self, function: Operation) -> str | None:
        names = {function.name, *_NAMES.get(function.name, ())}
        if function.body.__module__.endswith(_FAMILIES_OF_LOSSES):
            names.add("reduce_mean")  # with which a loss ends
        return next((colour for listed, colour in self._order if names & listed), None)
