"""`paddle.base.layer_helper`, which libraries import for a branch that builds Paddle's older IR."""

from oarlock._out_of_scope import stand_in as _stand_in

__all__ = ["LayerHelper"]

LayerHelper = _stand_in(f"{__name__}.LayerHelper")
