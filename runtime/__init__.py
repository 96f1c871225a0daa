"""Loads compiled artifacts and runs them on NumPy buffers. It imports nothing else of Oarlock.

Its modules are internal: any release may change them.
"""
