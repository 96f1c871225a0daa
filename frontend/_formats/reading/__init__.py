"""From Paddle's ops to a Program. `programs.py` is the way in."""
