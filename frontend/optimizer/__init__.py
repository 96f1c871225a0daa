"""`paddle.optimizer`."""

from oarlock._lazy import on_demand as _on_demand
from oarlock.optimizer import lr
from oarlock.optimizer._adam import Adam, Adamax, AdamW, Lamb
from oarlock.optimizer._adaptive import Adadelta, Adagrad, RMSProp
from oarlock.optimizer._base import Optimizer
from oarlock.optimizer._corrected import NAdam, RAdam
from oarlock.optimizer._lbfgs import LBFGS
from oarlock.optimizer._remembering import ASGD, Rprop
from oarlock.optimizer._sgd import SGD, Momentum

__all__ = [
    "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "Lamb", "Momentum", "Optimizer",
    "NAdam", "RAdam", "RMSProp", "ASGD", "LBFGS", "Rprop", "lr",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
