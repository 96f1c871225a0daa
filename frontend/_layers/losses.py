"""A layer for each loss."""

from __future__ import annotations

from typing import Any

from oarlock._core.lines import error
from oarlock._layers.layer import Layer
from oarlock._layers.wrapping import layer_of
from oarlock._ops import alignment, entropies, hierarchy, losses

BCELoss = layer_of("BCELoss", entropies.binary_cross_entropy, 2)
BCEWithLogitsLoss = layer_of("BCEWithLogitsLoss", entropies.binary_cross_entropy_with_logits, 2)
CosineEmbeddingLoss = layer_of("CosineEmbeddingLoss", losses.cosine_embedding_loss, 3)
CrossEntropyLoss = layer_of("CrossEntropyLoss", entropies.cross_entropy, 2)
GaussianNLLLoss = layer_of("GaussianNLLLoss", losses.gaussian_nll_loss, 3)
HingeEmbeddingLoss = layer_of("HingeEmbeddingLoss", losses.hinge_embedding_loss, 2)
KLDivLoss = layer_of("KLDivLoss", entropies.kl_div, 2)
L1Loss = layer_of("L1Loss", losses.l1_loss, 2)
MarginRankingLoss = layer_of("MarginRankingLoss", losses.margin_ranking_loss, 3)
MSELoss = layer_of("MSELoss", losses.mse_loss, 2)
MultiLabelMarginLoss = layer_of("MultiLabelMarginLoss", losses.multi_label_margin_loss, 2)
MultiLabelSoftMarginLoss = layer_of(
    "MultiLabelSoftMarginLoss", entropies.multi_label_soft_margin_loss, 2
)
MultiMarginLoss = layer_of("MultiMarginLoss", losses.multi_margin_loss, 2)
NLLLoss = layer_of("NLLLoss", entropies.nll_loss, 2)
PoissonNLLLoss = layer_of("PoissonNLLLoss", losses.poisson_nll_loss, 2)
RNNTLoss = layer_of("RNNTLoss", alignment.rnnt_loss, 4)
SmoothL1Loss = HuberLoss = layer_of("SmoothL1Loss", losses.smooth_l1_loss, 2)
SoftMarginLoss = layer_of("SoftMarginLoss", losses.soft_margin_loss, 2)
TripletMarginLoss = layer_of("TripletMarginLoss", losses.triplet_margin_loss, 3)
TripletMarginWithDistanceLoss = layer_of(
    "TripletMarginWithDistanceLoss", losses.triplet_margin_with_distance_loss, 3
)


class CTCLoss(Layer):
    """`ctc_loss`. `norm_by_times` comes with each call."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__()
        self.blank, self.reduction, self.zero_infinity = blank, reduction, zero_infinity

    def forward(
        self,
        log_probs: Any,
        labels: Any,
        input_lengths: Any,
        label_lengths: Any,
        norm_by_times: bool = False,
    ) -> Any:
        settings = self.blank, self.reduction, norm_by_times, self.zero_infinity
        return alignment.ctc_loss(log_probs, labels, input_lengths, label_lengths, *settings)


class HSigmoidLoss(Layer):
    """`hsigmoid_loss`. With `is_custom`, `num_classes` counts the forks of your own tree."""

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if (forks := num_classes if is_custom else num_classes - 1) < 1:
            raise error(ValueError, "HSigmoidLoss", f"{num_classes} classes are too few")
        self._num_classes = num_classes
        self.weight = self.create_parameter([forks, feature_size], weight_attr)
        self.bias = self.create_parameter([forks, 1], bias_attr, is_bias=True)

    def forward(self, input: Any, label: Any, path_table: Any = None, path_code: Any = None) -> Any:
        own = self._num_classes, self.weight, self.bias
        return hierarchy.hsigmoid_loss(input, label, *own, path_table, path_code)
