"""Layers, parameters and their initializers."""
