"""Readers and writers of Paddle's files.

The modules here hold the public functions, and what both directions share. They go through
`reading/`, `legacy/` and `writing/` for a model's ops, and through `files/` for the bytes.
"""
