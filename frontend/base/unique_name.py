"""`paddle.base.unique_name`."""

from oarlock._core.state import fresh_names as guard
from oarlock._core.state import switch_names as switch
from oarlock._core.state import unique_name as generate

__all__ = ["generate", "guard", "switch"]
