"""`paddle.base.unique_name`."""

from oarlock._core.names import fresh_names as guard
from oarlock._core.names import switch_names as switch
from oarlock._core.names import unique_name as generate

__all__ = ["generate", "guard", "switch"]
