"""`paddle.DataParallel`, which has nobody to share gradients with."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from oarlock._core.lines import error
from oarlock._layers.layer import Layer
from oarlock.distributed import init_parallel_env


class DataParallel(Layer):
    """Runs `layers`, and has its state under the same keys. The other arguments are hints."""

    def __init__(
        self,
        layers: Layer,
        strategy: Any = None,
        comm_buffer_size: int = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Any = None,
    ) -> None:
        if not isinstance(layers, Layer):
            raise error(TypeError, "DataParallel", f"expected a Layer, not {type(layers).__name__}")
        init_parallel_env()
        super().__init__(f"{layers.full_name()}_data_parallel")
        self._layers = layers

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        return self._layers(*inputs, **keywords)

    def no_sync(self) -> nullcontext[None]:
        return nullcontext()

    def state_dict(self, *args: Any, **keywords: Any) -> Any:
        return self._layers.state_dict(*args, **keywords)

    def set_state_dict(self, *args: Any, **keywords: Any) -> Any:
        return self._layers.set_state_dict(*args, **keywords)

    def load_state_dict(self, *args: Any, **keywords: Any) -> Any:
        return self._layers.load_state_dict(*args, **keywords)

    set_dict = load_dict = set_state_dict
