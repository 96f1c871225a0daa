"""`paddle.pir_utils`. Oarlock has one IR, so either guard is static mode for a while."""

from oarlock._core.state import process as _process
from oarlock._lazy import on_demand as _on_demand

__all__ = ["IrGuard", "OldIrGuard"]


class IrGuard:
    def __enter__(self) -> None:
        self._outer, _process.dynamic = _process.dynamic, False

    def __exit__(self, *exception: object) -> None:
        _process.dynamic = self._outer


OldIrGuard = IrGuard

__getattr__, __dir__ = _on_demand(__name__)
