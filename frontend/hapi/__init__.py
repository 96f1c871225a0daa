"""`paddle.hapi`."""

import oarlock.callbacks as callbacks
from oarlock._lazy import on_demand as _on_demand
from oarlock.hapi._flops import flops
from oarlock.hapi._model import Model
from oarlock.hapi._summary import summary

__all__ = ["Model", "callbacks", "flops", "summary"]

__getattr__, __dir__ = _on_demand(__name__)
