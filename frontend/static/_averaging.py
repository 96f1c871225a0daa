"""Moving averages of a Program's parameters."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oarlock._core.names import unique_name
from oarlock._eager.autograd import no_grad
from oarlock._layers.parameters import create_global_var
from oarlock._ops.creation import assign, full
from oarlock._ops.logic import where
from oarlock._static.program import Program, default_main_program, program_guard, require_static


class ExponentialMovingAverage:
    """Of the parameters that the default Program has when this is made.

    With the Variable `thres_steps` as `t`, the decay is at most `(1 + t) / (10 + t)`.
    """

    def __init__(self, decay: float = 0.999, thres_steps: Any = None, name: str | None = None):
        require_static("ExponentialMovingAverage")
        self._greatest, self._thres_steps = decay, thres_steps

        def state(key: str, shape: list[int], first: float, dtype: Any) -> Any:
            return create_global_var(shape, first, dtype, name=unique_name(f"{name or ''}{key}"))

        self._decay = state("scheduled_ema_decay_rate", [1], decay, "float32")
        self._steps = state("ema_step_counter", [1], 0, "int64")
        self._kept = [
            (
                x,
                state(f"{x.name}_ema", x.shape, 0, x.dtype.computed_as),
                state(f"{x.name}.ema_tmp", x.shape, 0, x.dtype),
            )
            for x in default_main_program().all_parameters()
            if x.dtype.is_float and getattr(x, "do_model_average", True) is not False
        ]
        self.apply_program, self.restore_program = Program(), Program()
        with no_grad(), program_guard(self.apply_program):
            weight = where(self._steps > 0, 1 - self._decay ** self._steps.cast("float32"), 1.0)
            for x, average, spare in self._kept:
                assign(x, spare)
                assign((average / weight.reshape([])).cast(x.dtype), x)
        with no_grad(), program_guard(self.restore_program):
            for x, _, spare in self._kept:
                assign(spare, x)

    def update(self) -> None:
        """Makes each run of the default Program move the averages. It goes after `minimize`."""
        program, decay = default_main_program(), full([1], self._greatest, "float32")

        def train(state: Any, value: Any) -> None:
            program._write(state._node, program._read(value, "update"), training=True)

        with no_grad():
            if self._thres_steps is not None:
                steps = self._thres_steps.cast("float32").reshape([1])
                decay = decay.minimum((steps + 1) / (steps + 10))
            train(self._decay, decay)
            train(self._steps, self._steps + 1)
            decay = decay.reshape([])
            for x, average, _ in self._kept:
                train(average, average * decay + x.cast(average.dtype) * (1 - decay))

    @contextmanager
    def apply(self, executor: Any, need_restore: bool = True) -> Iterator[None]:
        """For a while, the parameters are their averages, corrected for the start from zero."""
        executor.run(self.apply_program)
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Any) -> None:
        """Brings back the parameters from before `apply`."""
        executor.run(self.restore_program)
