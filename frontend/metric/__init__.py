"""`paddle.metric`."""

from oarlock._ops.metrics import accuracy
from oarlock.metric._metrics import Accuracy, Auc, Metric, Precision, Recall

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]
