"""The mixed precision of a `Model`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock.amp import GradScaler, auto_cast, decorate
from oarlock.amp._casting import as_level

_LISTS = {"custom_white_list", "custom_black_list"}
_SCALING = {
    "init_loss_scaling", "incr_ratio", "decr_ratio", "incr_every_n_steps",
    "decr_every_n_nan_or_inf", "use_dynamic_loss_scaling",
}  # fmt: skip
_FOR_PROGRAMS = {"use_fp16_guard", "custom_black_varnames"}


class Precision:
    """`configs` is None, a level, or a dict of `level` and what `auto_cast` and the scaler take."""

    def __init__(self, configs: Any, network: Any, optimizer: Any) -> None:
        given: dict[str, Any] = {"level": configs or "O0"}
        given = dict(configs) if isinstance(configs, Mapping) else given
        self._level = as_level(given.pop("level", "O1"), "prepare", ("O0", "O1", "O2"))
        if unknown := given.keys() - _LISTS - _SCALING - _FOR_PROGRAMS:
            raise error(ValueError, "prepare", f"amp_configs cannot have {sorted(unknown)}")
        if process.dynamic and (misplaced := sorted(filter(given.get, _FOR_PROGRAMS))):
            raise error(ValueError, "prepare", f"{misplaced} are for static mode")
        applies = self._level != "O0" and process.gpu is not None
        if applies and not process.dynamic:
            raise error(NotImplementedError, "prepare", "on a GPU, amp_configs is for dygraph mode")
        self._lists = {key: given[key] for key in given.keys() & _LISTS}
        self.scaler = GradScaler(applies, **{key: given[key] for key in given.keys() & _SCALING})
        if applies:
            decorate(network, optimizer, self._level)

    def casting(self, training: bool) -> AbstractContextManager[None]:
        """Without a level of its own, it leaves the caller's `auto_cast` in force."""
        if self._level == "O0" or (self._level == "O1" and not training):
            return nullcontext()
        return auto_cast(level=self._level, **self._lists)
