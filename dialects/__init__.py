"""Oarlock's xDSL dialects, from `pd` down to `loop`. Internal: any release may change them.

`dtypes`, `sizes`, `guards` and `errors` import no xDSL, so a warm start can use them cheaply.
"""
