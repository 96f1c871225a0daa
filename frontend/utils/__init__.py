"""`paddle.utils`."""

from oarlock._lazy import on_demand as _on_demand
from oarlock.utils import unique_name
from oarlock.utils._checks import deprecated, require_version, run_check, try_import
from oarlock.utils._nests import *  # noqa: F403

__all__ = ["deprecated", "require_version", "run_check", "try_import", "unique_name"]

__getattr__, __dir__ = _on_demand(__name__)
