"""Seeded random programs, judged by the interpreter. `make fuzz` runs many."""
