"""Passes, schedules, math routines, the emitter and the cache. Internal: any release may change it.

`pipeline.py` lists the passes in order. `cache`, `dumps` and `cpu.target` import no xDSL.
"""
