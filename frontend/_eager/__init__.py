"""Dygraph: each call compiles, once, and runs at once."""
