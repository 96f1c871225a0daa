"""L-BFGS (Nocedal and Wright, section 7.2), on all the parameters as one vector."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from oarlock._core.state import process
from oarlock._eager.autograd import enable_grad, no_grad
from oarlock._ops.creation import to_tensor, zeros_like
from oarlock._ops.joining import concat
from oarlock.optimizer._base import Optimizer
from oarlock.optimizer._clipping import ClipGradBase
from oarlock.optimizer._line_search import Trial, strong_wolfe
from oarlock.regularizer import L1Decay, L2Decay

_LEAST_CURVATURE = 1e-10  # a step with less says nothing reliable about the Hessian
_KEYS = {"func_evals", "n_iter"}


def _joined(tensors: Iterable[Any]) -> Any:
    return concat([x.reshape([-1]) for x in tensors])


def _largest(x: Any) -> float:
    return float(x.abs().max())


class LBFGS(Optimizer):
    """A quasi-Newton method for dygraph mode. `state` has Paddle's keys."""

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self.max_iter, self.max_eval = max_iter, max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad, self.tolerance_change = tolerance_grad, tolerance_change
        self.history_size, self.line_search_fn = history_size, line_search_fn
        self.state: dict[str, Any] = {}

    learning_rate = property(Optimizer.get_lr, Optimizer.set_lr)

    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Takes up to `max_iter` steps, and returns the first loss.

        `closure` clears the gradients, computes the loss, calls `backward` and returns the loss.
        """
        if not process.dynamic:
            raise self._error(RuntimeError, "it is for dygraph mode")
        if self.line_search_fn not in (None, "strong_wolfe"):
            text = f"line_search_fn must be None or 'strong_wolfe', but is {self.line_search_fn!r}"
            raise self._error(RuntimeError, text)
        self.state = dict.fromkeys(sorted(_KEYS), 0) | self.state
        budget = self.state["func_evals"] + self.max_eval
        with no_grad():
            first, loss, gradient = self._evaluate(closure)
            for left in reversed(range(self.max_iter)):
                if _largest(gradient) <= self.tolerance_grad:
                    break
                direction, step = self._plan(loss, gradient)
                here = Trial(0.0, loss, float(gradient.dot(direction)), gradient)
                if here.slope > -self.tolerance_change:
                    break
                step, loss, _, gradient = self._advance(closure, here, direction, step, not left)
                self.state["alpha"] = step
                is_stuck = abs(loss - here.loss) < self.tolerance_change
                is_stuck |= abs(step) * _largest(direction) <= self.tolerance_change
                if is_stuck or self.state["func_evals"] >= budget:
                    break
        return first

    def _evaluate(self, closure: Callable[[], Any]) -> tuple[Any, float, Any]:
        """What the closure returns, and the loss and the gradient with their penalties."""
        with enable_grad():
            returned = closure()
        self.state["func_evals"] += 1
        loss, gradients = float(returned), {}
        for group in self._groups or [{**self._defaults, "params": self._parameter_list}]:
            pairs = self.backward(None, parameters=group["params"])
            for x, gradient in group["grad_clip"](pairs) if group["grad_clip"] else pairs:
                if (penalty := self._penalty(x, group)) is not None:
                    if not isinstance(penalty, L1Decay | L2Decay):
                        text = f"the regularizer {type(penalty).__name__} is not supported"
                        raise self._error(NotImplementedError, text)
                    slope = penalty(x, gradient, None)
                    loss += float((slope * x).sum()) / (1 if isinstance(penalty, L1Decay) else 2)
                    gradient = gradient + slope
                gradients[id(x)] = gradient
        every = (
            gradients[id(x)] if id(x) in gradients else zeros_like(x) for x in self._parameter_list
        )
        return returned, loss, _joined(every)

    def _plan(self, loss: float, gradient: Any) -> tuple[Any, float]:
        """The next direction, and how far to try it."""
        state, step = self.state, self.get_lr()
        if state["n_iter"]:
            self._remember(state["d"] * state["alpha"], gradient - state["prev_flat_grad"])
        else:
            state.update(old_sk=[], old_yk=[], ro=[], H_diag=to_tensor(1, gradient.dtype))
            step /= max(1.0, float(gradient.abs().sum()))
        history = list(zip(state["old_sk"], state["old_yk"], state["ro"], strict=True))
        direction, shares = -gradient, []
        for move, change, weight in reversed(history):
            shares.append(move.dot(direction) * weight)
            direction = direction - change * shares[-1]
        direction = direction * state["H_diag"]
        for move, change, weight in history:
            direction = direction + move * (shares.pop() - change.dot(direction) * weight)
        state.update(d=direction, alpha=step, prev_flat_grad=gradient, prev_loss=loss)
        state["n_iter"] += 1
        return direction, step

    def _remember(self, move: Any, change: Any) -> None:
        """`change` is what the move did to the gradient."""
        if float(curvature := change.dot(move)) > _LEAST_CURVATURE:
            for key, new in {"old_sk": move, "old_yk": change, "ro": 1 / curvature}.items():
                known = [*self.state[key], new]
                self.state[key] = known[max(len(known) - self.history_size, 0) :]
            self.state["H_diag"] = curvature / change.dot(change)

    def _advance(
        self, closure: Callable[[], Any], here: Trial, direction: Any, step: float, is_last: bool
    ) -> Trial:
        origin = _joined(self._parameter_list)

        def go(step: float) -> None:
            parts = (origin + direction * step).split([int(x.size) for x in self._parameter_list])
            for parameter, part in zip(self._parameter_list, parts, strict=True):
                parameter.set_value(part.reshape(parameter.shape))

        def attempt(step: float) -> Trial:
            go(step)
            _, loss, gradient = self._evaluate(closure)
            return Trial(step, loss, float(gradient.dot(direction)), gradient)

        if self.line_search_fn:
            found = strong_wolfe(attempt, here, step, self.tolerance_change / _largest(direction))
        elif is_last:  # the next call evaluates that point
            found = here._replace(step=step)
        else:
            return attempt(step)
        go(found.step)
        return found

    def apply_gradients(self, params_grads: Any) -> list[Any]:
        raise self._error(NotImplementedError, "it has to compute the loss: use step(closure)")

    def state_dict(self) -> dict[str, Any]:
        return {"state": dict(self.state)}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        state = state_dict.get("state")
        if not isinstance(state, Mapping) or (state and not state.keys() >= _KEYS):
            raise self._error(ValueError, f"{list(state_dict)} is not the state of an LBFGS")
        size = sum(int(x.size) for x in self._parameter_list)
        if state.get("d") is not None and state["d"].size != size:
            text = f"the state is for {int(state['d'].size)} weights, but there are {size}"
            raise self._error(ValueError, text)
        self.state = {key: _restored(key, value) for key, value in state.items()}

    load_state_dict = set_state_dict


def _restored(key: str, value: Any) -> Any:
    if value is None or key in _KEYS:
        return value
    if key in ("alpha", "prev_loss"):
        return float(value)
    return [_restored(key, x) for x in value] if isinstance(value, list) else to_tensor(value)
