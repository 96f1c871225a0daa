"""Tests of the GPU back end alone. Most other tests run on it too."""
