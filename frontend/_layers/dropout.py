"""Layers that add noise while they train."""

from __future__ import annotations

from typing import Any

from oarlock._layers.layer import Layer
from oarlock._layers.wrapping import layer_of, listed
from oarlock._ops import dropout


class Dropout(Layer):
    """Zeroes each element with probability `p`."""

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Any = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p, self.inplace, self.axis, self.mode, self.name = p, inplace, axis, mode, name

    def forward(self, input: Any) -> Any:
        return dropout.dropout(
            input, self.p, self.axis, self.training, self.inplace, self.mode, self.name
        )

    def extra_repr(self) -> str:
        return listed({key: getattr(self, key) for key in ("p", "axis", "mode", "inplace")})


Dropout2D = layer_of("Dropout2D", dropout.dropout2d)
Dropout3D = layer_of("Dropout3D", dropout.dropout3d)
AlphaDropout = layer_of("AlphaDropout", dropout.alpha_dropout)
FeatureAlphaDropout = layer_of("FeatureAlphaDropout", dropout.feature_alpha_dropout)
RReLU = layer_of("RReLU", dropout.rrelu)
