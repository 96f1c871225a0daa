"""`paddle.pir`: the classes of static mode, under the names of Paddle's IR."""

from oarlock._lazy import on_demand as _on_demand
from oarlock._static.program import Program
from oarlock._static.program import Variable as Value

__all__ = ["Program", "Value"]

__getattr__, __dir__ = _on_demand(__name__)
