"""Runs PTX on NVIDIA's GPUs, or on an emulated one."""
