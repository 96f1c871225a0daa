"""`paddle.hapi`."""

import oarlock.callbacks as callbacks
from oarlock.hapi._model import Model
from oarlock.hapi._summary import summary

__all__ = ["Model", "callbacks", "summary"]
