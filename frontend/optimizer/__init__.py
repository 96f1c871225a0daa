"""`paddle.optimizer`."""

from oarlock.optimizer import lr
from oarlock.optimizer._adam import Adam, Adamax, AdamW, Lamb
from oarlock.optimizer._adaptive import Adadelta, Adagrad, RMSProp
from oarlock.optimizer._base import Optimizer
from oarlock.optimizer._corrected import NAdam, RAdam
from oarlock.optimizer._sgd import SGD, Momentum

__all__ = [
    "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "Lamb", "Momentum", "Optimizer",
    "NAdam", "RAdam", "RMSProp", "lr",
]  # fmt: skip
