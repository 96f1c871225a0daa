"""The `oarlock` and `oarlock-opt` commands."""
