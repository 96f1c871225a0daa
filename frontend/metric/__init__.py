"""`paddle.metric`."""

from oarlock._lazy import on_demand as _on_demand
from oarlock._ops.metrics import accuracy
from oarlock.metric._metrics import Accuracy, Auc, Metric, Precision, Recall

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]

__getattr__, __dir__ = _on_demand(__name__)
