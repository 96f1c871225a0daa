"""The Transformer, its encoder and decoder, and their layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._layers.attention import MultiHeadAttention
from oarlock._layers.common import LayerNorm, Linear
from oarlock._layers.containers import LayerList
from oarlock._layers.dropout import Dropout
from oarlock._layers.layer import Layer
from oarlock._ops import activations, unary
from oarlock._ops.creation import full
from oarlock._ops.diagonals import triu


def _for_parts(attr: Any, count: int, callee: str) -> list[Any]:
    """One setting for all the parts of a layer, or a list with one for each."""
    attrs = list(attr) if isinstance(attr, list | tuple) else [attr] * count
    if len(attrs) != count:
        raise error(AssertionError, callee, f"expected {count} attributes, but got {len(attrs)}")
    return attrs


class _Block(Layer):
    """Attentions and then a feed-forward net, each with a residual connection and a norm."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        layer_norm_eps: float = 1e-5,
    ) -> None:
        # A stack makes its other layers from these, so that each starts from values of its own.
        self._config = {k: x for k, x in locals().items() if k not in ("self", "__class__")}
        super().__init__()
        kind, parts = type(self).__name__, len(self._attentions) + 1
        function = unary.tanh if activation == "tanh" else getattr(activations, activation, None)
        if not callable(function):
            raise error(AttributeError, kind, f"there is no activation called {activation!r}")
        self.activation: Callable[[Any], Any] = function
        self.normalize_before = normalize_before
        weights, biases = (_for_parts(attr, parts, kind) for attr in (weight_attr, bias_attr))
        rate = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases, strict=False):
            attention = MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias)
            setattr(self, name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for k in range(1, parts + 1):
            setattr(self, f"norm{k}", LayerNorm(d_model, layer_norm_eps))
        for k in range(1, parts + 1):
            setattr(self, f"dropout{k}", Dropout(dropout))

    def _before(self, x: Any, norm: Layer) -> Any:
        return norm(x) if self.normalize_before else x

    def _after(self, x: Any, change: Any, norm: Layer, dropout: Layer) -> Any:
        x = x + dropout(change)
        return x if self.normalize_before else norm(x)

    def _attend(
        self,
        attention: Layer,
        norm: Layer,
        dropout: Layer,
        x: Any,
        memory: Any,
        mask: Any,
        cache: Any,
    ) -> tuple[Any, Any]:
        query = self._before(x, norm)
        source = query if memory is None else memory
        change = attention(query, source, source, mask, cache)
        change, cache = (change, None) if cache is None else change
        return self._after(x, change, norm, dropout), cache

    def _feed_forward(self, x: Any, norm: Layer, dropout: Layer) -> Any:
        hidden = self.dropout(self.activation(self.linear1(self._before(x, norm))))
        return self._after(x, self.linear2(hidden), norm, dropout)


class TransformerEncoderLayer(_Block):
    """Self-attention and a feed-forward net. With a cache, it gives the new cache too."""

    _attentions = ("self_attn",)

    def forward(self, src: Any, src_mask: Any = None, cache: Any = None) -> Any:
        x, grown = self._attend(
            self.self_attn, self.norm1, self.dropout1, src, None, src_mask, cache
        )
        x = self._feed_forward(x, self.norm2, self.dropout2)
        return x if cache is None else (x, grown)

    def gen_cache(self, src: Any) -> Any:
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to the memory, and a feed-forward net. Its cache is a pair."""

    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Any,
        memory: Any,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        cache: Any = None,
    ) -> Any:
        own, fixed = (None, None) if cache is None else cache
        x, own = self._attend(self.self_attn, self.norm1, self.dropout1, tgt, None, tgt_mask, own)
        x, fixed = self._attend(
            self.cross_attn, self.norm2, self.dropout2, x, memory, memory_mask, fixed
        )
        x = self._feed_forward(x, self.norm3, self.dropout3)
        return x if cache is None else (x, (own, fixed))

    def gen_cache(self, memory: Any) -> tuple[Any, Any]:
        fixed = self.cross_attn.gen_cache(memory, memory, MultiHeadAttention.StaticCache)
        return self.self_attn.gen_cache(memory), fixed


class _Stack(Layer):
    def __init__(self, first: Any, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList(
            [type(first)(**first._config) if k else first for k in range(num_layers)]
        )
        self.num_layers, self.norm = num_layers, norm

    def _through(self, x: Any, caches: Any, **others: Any) -> Any:
        grown = []
        for k, layer in enumerate(self.layers):
            if caches is None:
                x = layer(x, **others)
            else:
                x, cache = layer(x, **others, cache=caches[k])
                grown.append(cache)
        x = x if self.norm is None else self.norm(x)
        return x if caches is None else (x, grown)


class TransformerEncoder(_Stack):
    """The given layer, new ones with its settings, and a last norm."""

    def __init__(self, encoder_layer: Any, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Any, src_mask: Any = None, cache: Any = None) -> Any:
        return self._through(src, cache, src_mask=src_mask)

    def gen_cache(self, src: Any) -> list[Any]:
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """The given layer, new ones with its settings, and a last norm."""

    def __init__(self, decoder_layer: Any, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Any,
        memory: Any,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        cache: Any = None,
    ) -> Any:
        return self._through(tgt, cache, memory=memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Any, do_zip: bool = False) -> list[Any]:
        """A pair for each layer or, with `do_zip`, all the first halves and all the second."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


class Transformer(Layer):
    """An encoder and a decoder.

    A list of attributes is for self-attention, then attention to the memory if it has three, and
    last the feed-forward nets.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        sizes = d_model, nhead, dim_feedforward
        common = *sizes, dropout, activation, attn_dropout, act_dropout, normalize_before
        weights, biases = map(_for_decoder, (weight_attr, bias_attr))
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*common, weights[::2], biases[::2])
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*common, weights, biases)
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(d_model))
        self.encoder: Any = custom_encoder
        self.decoder: Any = custom_decoder
        self.d_model, self.nhead = d_model, nhead

    def forward(
        self,
        src: Any,
        tgt: Any,
        src_mask: Any = None,
        tgt_mask: Any = None,
        memory_mask: Any = None,
    ) -> Any:
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: Any) -> Any:
        """Minus infinity above the diagonal, so that no position sees a later one."""
        return triu(full([length, length], float("-inf")), 1)


def _for_decoder(attr: Any) -> list[Any]:
    if isinstance(attr, list | tuple) and len(attr) in (1, 2):
        attr = [attr[0], attr[0], attr[-1]]
    return _for_parts(attr, 3, "Transformer")
