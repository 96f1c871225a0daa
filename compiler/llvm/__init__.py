"""Writes loop-level IR as LLVM text, in one walk."""
