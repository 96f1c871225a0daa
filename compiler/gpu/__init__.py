"""The back end for NVIDIA's GPUs: schedules over blocks and warps, and the PTX emitter."""
